/* One convolution with its ReLU, in both directions. cnn.py is the only caller.
 *
 * Each output pixel is a row of a product, whose inputs are the pixel's window. Windows are copied out a
 * block at a time, so the copy stays in the cache. A large window is taken in bands of whole lines.
 */
#include "product.h"

enum { BLOCK_ROWS = 22 * TILE_ROWS, BAND_FLOATS = 640 };

/* Inputs are [n, height, width, channels], and the weight [filters, lines, columns, channels]. */
typedef struct {
    count height, width, channels, filters, lines, columns, stride, is_bytes, is_wide;
} Layer;

typedef struct {
    count line, depth; /* The numbers in one line of a window, and in all of it. */
    count band_lines;
    count down, across;   /* The windows of one image. */
    count x_down, y_down; /* The pitch of a block's windows, and of its outputs. */
} Plan;

static Plan plan(const Layer *l) {
    count line = l->columns * l->channels;
    count band_lines = line < BAND_FLOATS ? least(l->lines, BAND_FLOATS / line) : 1;
    count down = (l->height - l->lines) / l->stride + 1, across = (l->width - l->columns) / l->stride + 1;
    return (Plan){
        line, l->lines * line, band_lines, down, across, pitch(band_lines * line), pitch(l->filters)};
}

static void find_windows(const Layer *l, Plan p, count first, count rows, count *corners) {
    count image = first / (p.down * p.across), i = first / p.across % p.down, j = first % p.across;
    for (count row = 0; row < rows; row++) {
        corners[row] = ((image * l->height + i * l->stride) * l->width + j * l->stride) * l->channels;
        if (++j < p.across) continue;
        j = 0;
        if (++i == p.down) i = 0, image++;
    }
}

/* Runs `statement` for each number of a band: `in_image` and `in_block` are its two places. */
#define EACH_IN_BAND(statement)                                                                              \
    for (count row = 0; row < rows; row++)                                                                   \
        for (count i = 0; i < lines; i++) {                                                                  \
            count in_image = corners[row] + (top + i) * l->width * l->channels;                              \
            count in_block = row * p.x_down + i * p.line;                                                    \
            count end = in_block + p.line;                                                                   \
            while (in_block + CACHE_LINE <= end) /* A constant length becomes a few vector moves. */         \
                for (int j = 0; j < CACHE_LINE; j++, in_image++, in_block++) statement;                      \
            for (; in_block < end; in_image++, in_block++) statement;                                        \
        }

AVX2 static void unfold(const Layer *l, Plan p, const count *corners, count rows, count top, count lines,
                        const void *restrict images, float *restrict block) {
    if (l->is_bytes)
        EACH_IN_BAND(block[in_block] = ((const uint8_t *)images)[in_image])
    else
        EACH_IN_BAND(block[in_block] = ((const float *)images)[in_image])
}

AVX2 static void fold(const Layer *l, Plan p, const count *corners, count rows, count top, count lines,
                      float *restrict images, const float *restrict block) {
    EACH_IN_BAND(images[in_image] += block[in_block])
}

count packed_layer_size(const Layer *l) { return (1 + plan(l).depth) * pitch(l->filters) + CACHE_LINE; }

/* The bias as one row, and then the weight transposed. */
AVX2 void pack_layer(const Layer *l, const float *weight, const float *bias, float *packed) {
    Plan p = plan(l);
    float *to = memcpy(aligned(packed), bias, l->filters * sizeof(float));
    for (count k = 0; k < p.depth; k += CACHE_LINE)
        for (count f = 0; f < l->filters; f += CACHE_LINE)
            copy((Matrix){weight + f * p.depth + k, 1, p.depth}, least(p.depth - k, CACHE_LINE),
                 least(l->filters - f, CACHE_LINE), to + (1 + k) * p.y_down + f, p.y_down);
}

/* Both directions return 0 for lack of memory. */
AVX2 int convolve(const Layer *l, const void *images, count n, float *packed, float *restrict results) {
    Plan p = plan(l);
    float *work = malloc((BLOCK_ROWS * (p.x_down + p.y_down) + CACHE_LINE) * sizeof(float));
    if (!work) return 0;
    unsigned mode = ignore_denormals();
    float *x = aligned(work), *y = x + BLOCK_ROWS * p.x_down, *bias = aligned(packed);
    count corners[BLOCK_ROWS], all_rows = n * p.down * p.across;
    for (count first = 0; first < all_rows; first += BLOCK_ROWS) {
        count rows = least(all_rows - first, BLOCK_ROWS);
        find_windows(l, p, first, rows, corners);
        for (count top = 0; top < l->lines; top += p.band_lines) {
            count lines = least(l->lines - top, p.band_lines);
            const float *w = bias + (1 + top * p.line) * p.y_down;
            unfold(l, p, corners, rows, top, lines, images, x);
            loops_of(l->is_wide)->product((Product){rows, lines * p.line, l->filters, {x, p.x_down, 1}, w, y,
                                                    p.y_down, top ? y : bias, top ? p.y_down : 0});
        }
        for (count i = 0; i < rows; i++, results += l->filters)
            for (count j = 0; j < l->filters; j++)
                results[j] = y[i * p.y_down + j] < 0 ? 0 : y[i * p.y_down + j];
    }
    _mm_setcsr(mode);
    free(work);
    return 1;
}

/* From the gradient at the results to the other three. `at_images` may be NULL. If it is not, it is added
 * to, and the channels are a multiple of CACHE_LINE, since `weight` is read where it lies, unpadded. */
AVX2 int convolve_back(const Layer *l, const void *images, count n, const float *weight, const float *results,
                       const float *at_results, float *at_images, float *at_weight, float *at_bias) {
    Plan p = plan(l);
    count bands = (l->lines + p.band_lines - 1) / p.band_lines;
    count band_size = rounded_up(l->filters, TILE_ROWS) * p.x_down, all_rows = n * p.down * p.across;
    count floats = BLOCK_ROWS * (p.x_down + p.y_down) + p.y_down + bands * band_size + CACHE_LINE;
    float *work = malloc(floats * sizeof(float));
    if (!work) return 0;
    unsigned mode = ignore_denormals();
    const Loops *loops = loops_of(l->is_wide);
    float *x = aligned(work), *g = x + BLOCK_ROWS * p.x_down, *bias_sums = g + BLOCK_ROWS * p.y_down;
    memset(bias_sums, 0, p.y_down * sizeof(float));
    count corners[BLOCK_ROWS];
    for (count first = 0; first < all_rows; first += BLOCK_ROWS) {
        count rows = least(all_rows - first, BLOCK_ROWS);
        find_windows(l, p, first, rows, corners);
        for (count i = 0; i < rows; i++, results += l->filters, at_results += l->filters)
            for (count j = 0; j < l->filters; j++) {
                float slope = at_results[j];
                g[i * p.y_down + j] = results[j] <= 0 ? 0 : slope;
            }
        loops->add_rows(g, rows, l->filters, bias_sums);
        float *sums = bias_sums + p.y_down;
        for (count top = 0; top < l->lines; top += p.band_lines, sums += band_size) {
            count lines = least(l->lines - top, p.band_lines), size = lines * p.line;
            unfold(l, p, corners, rows, top, lines, images, x);
            loops->product((Product){
                l->filters, rows, size, {g, 1, p.y_down}, x, sums, p.x_down, first ? sums : NULL, p.x_down});
            if (first + rows == all_rows)
                for (count f = 0; f < l->filters; f++)
                    memcpy(at_weight + f * p.depth + top * p.line, sums + f * p.x_down, size * sizeof(float));
            if (!at_images) continue;
            const float *w = weight + top * p.line;
            loops->product(
                (Product){rows, l->filters, size, {g, p.y_down, 1}, w, x, p.x_down, NULL, 0, p.depth});
            fold(l, p, corners, rows, top, lines, at_images, x);
        }
    }
    memcpy(at_bias, bias_sums, l->filters * sizeof(float));
    _mm_setcsr(mode);
    free(work);
    return 1;
}
