/* An MLP's two passes and Adam's step. mlp.py is the only caller.
 *
 * NumPy makes a trip through memory for each bias, activation and derivative, and its tanh is slow. Here a
 * block of rows goes through all layers, the loss, and all layers back, while it is in the cache.
 */
#include "product.h"

enum { BLOCK_ROWS = 32 * TILE_ROWS };

typedef struct {
    count layers, is_tanh, is_wide;
    const count *widths;  /* Of the inputs, and then of each layer. */
    const float *scaling; /* NULL, or the inputs' means, then their scales, and then their limits. */
    float *packed;        /* For each layer: its bias as one row, its weight transposed, and its weight. */
} Net;

int has_avx2(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }
int has_avx512(void) { return __builtin_cpu_supports("avx512f"); }

/* Where a layer's part begins in `packed`, and in the sums of its gradient, which are laid out alike. */
static count layer_start(const Net *net, count layer) {
    count start = 0;
    for (const count *w = net->widths; w < net->widths + layer; w++)
        start += (1 + w[0] + TILE_ROWS) * pitch(w[1]) + (w[1] + TILE_ROWS) * pitch(w[0]);
    return start;
}

static count weight_start(count inputs, count outputs) { return (1 + inputs + TILE_ROWS) * pitch(outputs); }

/* The floats of one row of a block, up to a layer's inputs. */
static count row_size(const Net *net, count layer) {
    count size = 0;
    while (layer--) size += pitch(net->widths[layer]);
    return size;
}

count packed_size(const Net *net) { return layer_start(net, net->layers) + 16; }

static count block_size(const Net *net, count n) {
    return row_size(net, net->layers + 1) * rounded_up(least(n, BLOCK_ROWS), TILE_ROWS);
}

/* `parameters` has each layer's weight [outputs, inputs] and then its bias. `packed` began as zeros. */
AVX2 void pack(const Net *net, const float *parameters) {
    for (count layer = 0; layer < net->layers; layer++) {
        count inputs = net->widths[layer], outputs = net->widths[layer + 1];
        float *to = aligned(net->packed) + layer_start(net, layer);
        memcpy(to, parameters + inputs * outputs, outputs * sizeof(float));
        copy((Matrix){parameters, 1, inputs}, inputs, outputs, to + pitch(outputs), pitch(outputs));
        if (layer)
            copy((Matrix){parameters, inputs, 1}, outputs, inputs, to + weight_start(inputs, outputs),
                 pitch(inputs));
        parameters += (inputs + 1) * outputs;
    }
}

/* A short row costs less than a call of memcpy. */
AVX2 static inline void copy_row(const float *from, count width, float *to) {
    if (width <= 8)
        _mm256_store_ps(to, _mm256_maskload_ps(from, first_lanes(width)));
    else
        memcpy(to, from, width * sizeof(float));
}

/* clip((x - mean) * scale, -limit, limit), in which a missing number counts as its mean. */
AVX2 static inline void scale_row(const float *scaling, count width, float *restrict x) {
    for (count j = 0; j < width; j++) {
        float value = (x[j] - scaling[j]) * scaling[width + j], limit = scaling[2 * width + j];
        value = value == value ? value : 0;
        value = value < limit ? value : limit;
        x[j] = value > -limit ? value : -limit;
    }
}

/* Takes the `chosen` rows of `features` through every layer, or the first ones without that. `block` is left
 * holding each layer's inputs, and last the outputs, which this returns. */
AVX2 static const float *forward_block(const Net *net, const float *features, const count *chosen, count rows,
                                       float *block) {
    const Loops *loops = loops_of(net->is_wide);
    count padded = rounded_up(rows, TILE_ROWS), width = net->widths[0];
    float *x = block;
    for (count i = 0; i < rows; i++)
        copy_row(features + (chosen ? chosen[i] : i) * width, width, x + i * pitch(width));
    for (count i = 0; net->scaling && i < rows; i++) scale_row(net->scaling, width, x + i * pitch(width));
    for (count layer = 0; layer < net->layers; layer++) {
        count inputs = width, across = pitch(net->widths[layer + 1]);
        width = net->widths[layer + 1];
        float *bias = aligned(net->packed) + layer_start(net, layer), *y = x + padded * pitch(inputs);
        Product product = {rows, inputs, width, {x, pitch(inputs), 1}, bias + across, y, across, bias, 0};
        (width <= 8 ? loops_of(0) : loops)->product(product); /* A wider vector would be mostly padding. */
        if (layer + 1 < net->layers) loops->activate(net->is_tanh, y, rows, width);
        x = y;
    }
    return x;
}

/* Writes `results` [outputs, n]. It returns 0 for lack of memory, as `gradient` does. */
AVX2 int forward(const Net *net, const float *features, count n, float *results) {
    float *work = malloc((block_size(net, n) + CACHE_LINE) * sizeof(float));
    if (!work) return 0;
    unsigned mode = ignore_denormals();
    count outputs = net->widths[net->layers];
    for (count first = 0; first < n; first += BLOCK_ROWS) {
        count rows = least(n - first, BLOCK_ROWS);
        const float *y = forward_block(net, features + first * net->widths[0], NULL, rows, aligned(work));
        copy((Matrix){y, 1, pitch(outputs)}, outputs, rows, results + first, n);
    }
    _mm_setcsr(mode);
    free(work);
    return 1;
}

/* A weight's gradient is summed in the shape that leaves less padding in its tiles. */
static int sums_transposed(count inputs, count outputs) { return outputs > inputs; }

/* Adds to `all_sums`, from the gradient at a block's outputs, [outputs, BLOCK_ROWS]. `slopes` is a spare
 * block. */
AVX2 static void backward_block(const Net *net, const float *at_outputs, count rows, const float *block,
                                float *slopes, float *all_sums) {
    const Loops *loops = loops_of(net->is_wide);
    count last = net->layers, padded = rounded_up(rows, TILE_ROWS);
    float *g = slopes + padded * row_size(net, last);
    copy((Matrix){at_outputs, 1, BLOCK_ROWS}, rows, net->widths[last], g, pitch(net->widths[last]));
    for (count layer = last - 1; layer >= 0; layer--) {
        count inputs = net->widths[layer], outputs = net->widths[layer + 1];
        count x_down = pitch(inputs), g_down = pitch(outputs), weight = weight_start(inputs, outputs);
        const float *x = block + padded * row_size(net, layer);
        float *sums = all_sums + layer_start(net, layer), *before = g - padded * x_down;
        loops->add_rows(g, rows, outputs, sums);
        if (sums_transposed(inputs, outputs))
            loops->product((Product){
                inputs, rows, outputs, {x, 1, x_down}, g, sums + g_down, g_down, sums + g_down, g_down});
        else
            loops->product((Product){
                outputs, rows, inputs, {g, 1, g_down}, x, sums + weight, x_down, sums + weight, x_down});
        if (!layer) break;
        const float *w = aligned(net->packed) + layer_start(net, layer) + weight;
        loops->product((Product){rows, outputs, inputs, {g, g_down, 1}, w, before, x_down, NULL, 0});
        loops->deactivate(net->is_tanh, x, before, rows, inputs);
        g = before;
    }
}

/* Replaces the outputs of the `chosen` rows by the loss's gradient at them. Each output has an aligned line
 * of `values`, and the lines are `down` apart. */
typedef void Loss(const void *given, const count *chosen, count rows, float *values, count down);

typedef struct {
    const float *slopes; /* [outputs, n] */
    count outputs, n;
} GivenSlopes;

/* For a loss whose gradient is known already. */
void given_slopes(const GivenSlopes *g, const count *chosen, count rows, float *values, count down) {
    for (count j = 0; j < g->outputs; j++)
        for (count i = 0; i < rows; i++) values[j * down + i] = g->slopes[j * g->n + chosen[i]];
}

/* Writes the gradient of a loss over the `chosen` rows of `features`, laid out as the parameters are. */
AVX2 int gradient(const Net *net, const float *features, const count *chosen, count n, Loss *loss,
                  const void *given, float *found) {
    count last = net->layers, outputs = net->widths[last];
    float *work = malloc((packed_size(net) + 2 * block_size(net, n) + outputs * BLOCK_ROWS) * sizeof(float));
    if (!work) return 0;
    unsigned mode = ignore_denormals();
    float *all_sums = memset(aligned(work), 0, layer_start(net, last) * sizeof(float));
    float *block = all_sums + layer_start(net, last), *slopes = block + block_size(net, n);
    float *values = slopes + block_size(net, n);
    for (count first = 0; first < n; first += BLOCK_ROWS) {
        count rows = least(n - first, BLOCK_ROWS);
        const float *y = forward_block(net, features, chosen + first, rows, block);
        copy((Matrix){y, 1, pitch(outputs)}, outputs, rows, values, BLOCK_ROWS);
        loss(given, chosen + first, rows, values, BLOCK_ROWS);
        backward_block(net, values, rows, block, slopes, all_sums);
    }
    for (count layer = 0; layer < last; layer++) {
        count inputs = net->widths[layer], outputs = net->widths[layer + 1];
        const float *sums = all_sums + layer_start(net, layer);
        Matrix weight = sums_transposed(inputs, outputs)
                            ? (Matrix){sums + pitch(outputs), 1, pitch(outputs)}
                            : (Matrix){sums + weight_start(inputs, outputs), pitch(inputs), 1};
        copy(weight, outputs, inputs, found, inputs);
        memcpy(found + inputs * outputs, sums, outputs * sizeof(float));
        found += (inputs + 1) * outputs;
    }
    _mm_setcsr(mode);
    free(work);
    return 1;
}

/* The gradient is multiplied by `scale` first. `size` and `epsilon` have the corrections for bias in them. */
AVX2 void adam(count n, const float *gradient, float *restrict parameters, float *restrict mean,
               float *restrict square, float scale, float mean_share, float square_share, float size,
               float epsilon) {
    for (count i = 0; i < n; i++) {
        float g = gradient[i] * scale;
        mean[i] += mean_share * (g - mean[i]);
        square[i] += square_share * (g * g - square[i]);
        parameters[i] -= size * (mean[i] / (__builtin_sqrtf(square[i]) + epsilon));
    }
}
