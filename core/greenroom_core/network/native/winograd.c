/* A convolution with its ReLU by Winograd's method, in both directions. winograd.py is the only caller.
 *
 * A square of `stride` by `stride` pixels is a cell, and the kernel covers 2 or 3 cells each way. A patch of
 * 4 x 4 cells then gives 3 x 3 or 2 x 2 outputs. Sums and differences of its cells give 16 points, and each
 * point needs one product with the weights: 16 in place of 36. The backward pass is the transpose of this.
 */
#include "product.h"

enum { BLOCK_PATCHES = 12 * TILE_ROWS, POINTS = 16 };

/* Inputs are [n, height, width, channels]. `reach` is the kernel's side in cells. */
typedef struct {
    count height, width, channels, filters, reach, stride, is_bytes, is_wide;
} Layer;

typedef struct {
    count line, depth;            /* The numbers in one line of a cell, and in all of it. */
    count down, across, side;     /* The outputs of an image, and those of a patch each way. */
    count patches_across, patches; /* Of an image. */
    count x_down, y_down;         /* The pitch of a point's inputs, and of its outputs. */
    count x_point, y_point;       /* From one point's matrix to the next. */
} Plan;

static Plan plan(const Layer *l) {
    Plan p = {.line = l->stride * l->channels, .side = 5 - l->reach};
    p.depth = l->stride * p.line;
    p.down = l->height / l->stride - l->reach + 1, p.across = l->width / l->stride - l->reach + 1;
    p.patches_across = (p.across + p.side - 1) / p.side;
    p.patches = (p.down + p.side - 1) / p.side * p.patches_across;
    p.x_down = pitch(p.depth), p.y_down = pitch(l->filters);
    p.x_point = BLOCK_PATCHES * p.x_down + CACHE_LINE, p.y_point = BLOCK_PATCHES * p.y_down + CACHE_LINE;
    return p;
}

/* A patch at an edge has fewer outputs. Its missing cells repeat the last one, which no output depends on. */
typedef struct {
    count down, across, output; /* Its outputs, and where the first is. */
    count lines[4], columns[4]; /* A cell begins at the sum of the two. */
} Patch;

static inline Patch patch(const Layer *l, const Plan *p, count number) {
    count image = number / p->patches, within = number % p->patches;
    count top = within / p->patches_across * p->side, left = within % p->patches_across * p->side;
    Patch q = {least(p->side, p->down - top), least(p->side, p->across - left),
               ((image * p->down + top) * p->across + left) * l->filters};
    EACH(i, 4) {
        count line = (top + least(i, q.down + l->reach - 2)) * l->stride;
        q.lines[i] = (image * l->height + line) * l->width * l->channels;
        q.columns[i] = (left + least(i, q.across + l->reach - 2)) * p->line;
    }
    return q;
}

#define STEP AVX2 static inline __attribute__((always_inline)) void
/* Applies a step to the four columns of `v`, and then to its four lines. */
#define BOTH_WAYS(step, ...)                                                                                 \
    EACH(j, 4) step(&v[0][j], &v[1][j], &v[2][j], &v[3][j], ##__VA_ARGS__);                                  \
    EACH(i, 4) step(&v[i][0], &v[i][1], &v[i][2], &v[i][3], ##__VA_ARGS__)

/* The points are those of a polynomial at 0, 1, -1 and infinity. */
STEP cells_to_points(__m256 *a, __m256 *b, __m256 *c, __m256 *d) {
    __m256 sum = *b + *c, difference = *c - *b;
    *a -= *c, *d -= *b, *b = sum, *c = difference;
}

STEP points_to_cells(__m256 *a, __m256 *b, __m256 *c, __m256 *d) {
    __m256 second = *b - *c - *d;
    *c += *b - *a, *b = second;
}

STEP points_to_outputs(__m256 *a, __m256 *b, __m256 *c, __m256 *d, int side) {
    __m256 sum = *b + *c, difference = *b - *c;
    *a += sum, *b = difference, *c = sum;
    *(side == 2 ? b : c) += *d;
}

STEP outputs_to_points(__m256 *a, __m256 *b, __m256 *c, __m256 *d, int side) {
    __m256 even = *a;
    if (side == 3) even += *c;
    *d = *(side == 2 ? b : c), *c = even - *b, *b += even;
}

STEP read_cells(const Layer *l, const Plan *p, Patch q, const void *images, float *x, int is_bytes) {
    for (count line = 0; line < l->stride; line++)
        for (count k = 0; k < p->line; k += 8, x += 8) {
            __m256 v[4][4];
            EACH(i, 4)
                EACH(j, 4) {
                    count at = q.lines[i] + q.columns[j] + line * l->width * l->channels + k;
                    const __m128i *bytes = (const __m128i *)((const uint8_t *)images + at);
                    v[i][j] = is_bytes ? _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64(bytes)))
                                       : _mm256_loadu_ps((const float *)images + at);
                }
            BOTH_WAYS(cells_to_points);
            EACH(i, 4) EACH(j, 4) _mm256_store_ps(x + (4 * i + j) * p->x_point, v[i][j]);
        }
}

STEP add_to_cells(const Layer *l, const Plan *p, Patch q, const float *x, float *images) {
    for (count line = 0; line < l->stride; line++)
        for (count k = 0; k < p->line; k += 8, x += 8) {
            __m256 v[4][4];
            EACH(i, 4) EACH(j, 4) v[i][j] = _mm256_load_ps(x + (4 * i + j) * p->x_point);
            BOTH_WAYS(points_to_cells);
            EACH(i, 4)
                EACH(j, 4) {
                    float *at = images + q.lines[i] + q.columns[j] + line * l->width * l->channels + k;
                    if (i < q.down + l->reach - 1 && j < q.across + l->reach - 1)
                        _mm256_storeu_ps(at, _mm256_loadu_ps(at) + v[i][j]);
                }
        }
}

STEP write_outputs(const Layer *l, const Plan *p, Patch q, const float *y, const float *bias, float *results,
                   int side) {
    for (count k = 0; k < l->filters; k += 8) {
        __m256 v[4][4];
        EACH(i, 4) EACH(j, 4) v[i][j] = _mm256_load_ps(y + (4 * i + j) * p->y_point + k);
        BOTH_WAYS(points_to_outputs, side);
        EACH(i, side)
            EACH(j, side) {
                float *at = results + q.output + (i * p->across + j) * l->filters + k;
                __m256 output = _mm256_max_ps(_mm256_setzero_ps(), v[i][j] + _mm256_loadu_ps(bias + k));
                if (i < q.down && j < q.across) _mm256_storeu_ps(at, output);
            }
    }
}

STEP read_slopes(const Layer *l, const Plan *p, Patch q, const float *results, const float *at_results,
                 float *g, int side) {
    for (count k = 0; k < l->filters; k += 8) {
        __m256 v[4][4] = {0};
        EACH(i, side)
            EACH(j, side) {
                count at = q.output + (i * p->across + j) * l->filters + k;
                if (i < q.down && j < q.across)
                    v[i][j] = _mm256_andnot_ps((__m256)(_mm256_loadu_ps(results + at) <= 0),
                                               _mm256_loadu_ps(at_results + at));
            }
        BOTH_WAYS(outputs_to_points, side);
        EACH(i, 4) EACH(j, 4) _mm256_store_ps(g + (4 * i + j) * p->y_point + k, v[i][j]);
    }
}

AVX2 static void read_block(const Layer *l, Plan p, count first, count rows, const void *images, float *x) {
    for (count i = 0; i < rows; i++)
        if (l->is_bytes)
            read_cells(l, &p, patch(l, &p, first + i), images, x + i * p.x_down, 1);
        else
            read_cells(l, &p, patch(l, &p, first + i), images, x + i * p.x_down, 0);
}

/* `weights` is [POINTS, depth, filters]. Both directions return 0 for lack of memory. */
AVX2 int winograd(const Layer *l, const void *images, count n, const float *weights, const float *bias,
                  float *results) {
    Plan p = plan(l);
    float *work = malloc((POINTS * (p.x_point + p.y_point) + CACHE_LINE) * sizeof(float));
    if (!work) return 0;
    unsigned mode = ignore_denormals();
    float *x = aligned(work), *y = x + POINTS * p.x_point;
    for (count first = 0; first < n * p.patches; first += BLOCK_PATCHES) {
        count rows = least(n * p.patches - first, BLOCK_PATCHES);
        read_block(l, p, first, rows, images, x);
        for (count k = 0; k < POINTS; k++)
            loops_of(l->is_wide)->product((Product){rows, p.depth, l->filters,
                                                    {x + k * p.x_point, p.x_down, 1},
                                                    weights + k * p.depth * l->filters, y + k * p.y_point,
                                                    p.y_down, .b_down = l->filters});
        for (count i = 0; i < rows; i++)
            if (p.side == 2)
                write_outputs(l, &p, patch(l, &p, first + i), y + i * p.y_down, bias, results, 2);
            else
                write_outputs(l, &p, patch(l, &p, first + i), y + i * p.y_down, bias, results, 3);
    }
    _mm_setcsr(mode);
    free(work);
    return 1;
}

/* From the gradient at the results to the other three. `at_images` may be NULL. If it is not, it is added
 * to, and `transposed` is the weights as [POINTS, filters, depth], with a depth that CACHE_LINE divides. */
AVX2 int winograd_back(const Layer *l, const void *images, count n, const float *transposed,
                       const float *results, const float *at_results, float *at_images, float *at_weights,
                       float *at_bias) {
    Plan p = plan(l);
    count size = p.depth * l->filters, sums_point = rounded_up(p.depth, TILE_ROWS) * l->filters;
    count floats = POINTS * (p.x_point + p.y_point + sums_point) + l->filters + CACHE_LINE;
    float *work = malloc(floats * sizeof(float));
    if (!work) return 0;
    unsigned mode = ignore_denormals();
    const Loops *loops = loops_of(l->is_wide);
    float *x = aligned(work), *g = x + POINTS * p.x_point, *all_sums = g + POINTS * p.y_point;
    float *bias_sums = memset(all_sums + POINTS * sums_point, 0, l->filters * sizeof(float));
    for (count first = 0; first < n * p.patches; first += BLOCK_PATCHES) {
        count rows = least(n * p.patches - first, BLOCK_PATCHES);
        read_block(l, p, first, rows, images, x);
        for (count i = 0; i < rows; i++)
            if (p.side == 2)
                read_slopes(l, &p, patch(l, &p, first + i), results, at_results, g + i * p.y_down, 2);
            else
                read_slopes(l, &p, patch(l, &p, first + i), results, at_results, g + i * p.y_down, 3);
        loops->add_rows(g + 5 * p.y_point, rows, l->filters, bias_sums); /* The point (1, 1) is their sum. */
        for (count k = 0; k < POINTS; k++) {
            float *its_x = x + k * p.x_point, *its_g = g + k * p.y_point, *sums = all_sums + k * sums_point;
            loops->product((Product){p.depth, rows, l->filters, {its_x, 1, p.x_down}, its_g, sums, l->filters,
                                     first ? sums : NULL, l->filters, p.y_down});
            if (at_images)
                loops->product((Product){rows, l->filters, p.depth, {its_g, p.y_down, 1},
                                         transposed + k * size, its_x, p.x_down, .b_down = p.depth});
        }
        for (count i = 0; at_images && i < rows; i++)
            add_to_cells(l, &p, patch(l, &p, first + i), x + i * p.x_down, at_images);
    }
    for (count k = 0; k < POINTS; k++)
        memcpy(at_weights + k * size, all_sums + k * sums_point, size * sizeof(float));
    memcpy(at_bias, bias_sums, l->filters * sizeof(float));
    _mm_setcsr(mode);
    free(work);
    return 1;
}
