/* Draws from categorical distributions. choices.py is the only caller. */
#include "product.h"

#include "exponentials.h"

/* It is exactly 0 far below the likeliest choice, so that a banned one cannot be drawn. */
AVX2 static inline __m256 weight_of(__m256 shifted) {
    return _mm256_andnot_ps((__m256)(shifted < -60), exp_of(shifted));
}

/* Inverts the cumulative distribution of each column of `logits` [choices, n], at a `uniform` in [0, 1). */
AVX2 void choose(const float *logits, count choices, count n, const float *uniform, int64_t *actions,
                 float *log_probs) {
    for (count j = 0; j < n; j += 8) {
        __m256i lanes = first_lanes(n - j);
        __m256 most = _mm256_set1_ps(-__builtin_inff()), total = {0}, below = {0};
        for (count i = 0; i < choices; i++)
            most = _mm256_max_ps(most, _mm256_maskload_ps(logits + i * n + j, lanes));
        for (count i = 0; i < choices; i++)
            total += weight_of(_mm256_maskload_ps(logits + i * n + j, lanes) - most);
        __m256 drawn = _mm256_maskload_ps(uniform + j, lanes) * total, log_total = log_of(total);
        __v8si passed = {0};
        for (count i = 0; i + 1 < choices; i++) {
            below += weight_of(_mm256_maskload_ps(logits + i * n + j, lanes) - most);
            passed -= below <= drawn; /* True is -1. */
        }
        for (count k = 0; k < least(n - j, 8); k++) {
            actions[j + k] = passed[k];
            log_probs[j + k] = logits[passed[k] * n + j + k] - most[k] - log_total[k];
        }
    }
}
