/* An MLP's two passes and Adam's step. mlp.py is the only caller.
 *
 * NumPy makes a trip through memory for each bias, activation and derivative, and its tanh is slow. Here a
 * block of rows goes through all layers while it is in the cache.
 */
#include "product.h"

enum { BLOCK_ROWS = 32 * TILE_ROWS };

typedef struct {
    count layers, is_tanh, is_wide;
    const count *widths; /* Of the inputs, and then of each layer. */
    float *packed;       /* For each layer: its bias as one row, its weight transposed, and its weight. */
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

count work_size(const Net *net, count n) {
    return row_size(net, net->layers + 1) * rounded_up(n, TILE_ROWS) + 16;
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

/* Writes `results` [outputs, n] for the `chosen` rows of `features`, or for the first n without that.
 * `kept`, if given, is left holding what `backward` needs. Both passes return 0 for lack of memory. */
AVX2 int forward(const Net *net, const float *features, const count *chosen, count n, float *kept,
                 float *results) {
    float *work = kept ? kept : malloc(work_size(net, least(n, BLOCK_ROWS)) * sizeof(float));
    if (!work) return 0;
    const Loops *loops = loops_of(net->is_wide);
    unsigned mode = ignore_denormals();
    for (count first = 0; first < n; first += BLOCK_ROWS) {
        count rows = least(n - first, BLOCK_ROWS), padded = rounded_up(rows, TILE_ROWS),
              width = net->widths[0];
        float *x = aligned(work) + (kept ? first : 0) * row_size(net, net->layers + 1);
        for (count i = 0; i < rows; i++)
            memcpy(x + i * pitch(width), features + (chosen ? chosen[first + i] : first + i) * width,
                   width * sizeof(float));
        for (count layer = 0; layer < net->layers; layer++) {
            count inputs = width, across = pitch(net->widths[layer + 1]);
            width = net->widths[layer + 1];
            float *bias = aligned(net->packed) + layer_start(net, layer), *y = x + padded * pitch(inputs);
            loops->product(
                (Product){rows, inputs, width, {x, pitch(inputs), 1}, bias + across, y, across, bias, 0});
            if (layer + 1 < net->layers) loops->activate(net->is_tanh, y, rows, width);
            x = y;
        }
        copy((Matrix){x, 1, pitch(width)}, width, rows, results + first, n);
    }
    _mm_setcsr(mode);
    if (!kept) free(work);
    return 1;
}

/* A weight's gradient is summed in the shape that leaves less padding in its tiles. */
static int sums_transposed(count inputs, count outputs) { return outputs > inputs; }

/* From the gradient at the results, [outputs, n], to that of the parameters, laid out as they are. */
AVX2 int backward(const Net *net, const float *at_results, count n, float *kept, float *gradient) {
    float *scratch = malloc((packed_size(net) + work_size(net, least(n, BLOCK_ROWS))) * sizeof(float));
    if (!scratch) return 0;
    const Loops *loops = loops_of(net->is_wide);
    unsigned mode = ignore_denormals();
    count last = net->layers;
    float *all_sums = aligned(scratch), *slopes = all_sums + layer_start(net, last);
    memset(all_sums, 0, layer_start(net, last) * sizeof(float));
    for (count first = 0; first < n; first += BLOCK_ROWS) {
        count rows = least(n - first, BLOCK_ROWS), padded = rounded_up(rows, TILE_ROWS);
        const float *block = aligned(kept) + first * row_size(net, last + 1);
        float *g = slopes + padded * row_size(net, last);
        copy((Matrix){at_results + first, 1, n}, rows, net->widths[last], g, pitch(net->widths[last]));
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
    for (count layer = 0; layer < last; layer++) {
        count inputs = net->widths[layer], outputs = net->widths[layer + 1];
        const float *sums = all_sums + layer_start(net, layer);
        Matrix weight = sums_transposed(inputs, outputs)
                            ? (Matrix){sums + pitch(outputs), 1, pitch(outputs)}
                            : (Matrix){sums + weight_start(inputs, outputs), pitch(inputs), 1};
        copy(weight, outputs, inputs, gradient, inputs);
        memcpy(gradient + inputs * outputs, sums, outputs * sizeof(float));
        gradient += (inputs + 1) * outputs;
    }
    _mm_setcsr(mode);
    free(scratch);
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
