/* The one matrix product that serves every pass, for x86-64 with AVX2 or AVX-512.
 *
 * It only knows whole tiles, so matrices are padded. Whatever lands in the padding is never read as a result.
 */
#include <immintrin.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define AVX2 __attribute__((target("avx2,fma")))
#define PASTE(a, b, c) a##b##c
#define JOIN(a, b, c) PASTE(a, b, c)
#define EACH(index, end) _Pragma("GCC unroll 6") for (int index = 0; index < (end); index++)

typedef int64_t count;
enum { TILE_ROWS = 6, CACHE_LINE = 16, SIDE_BY_SIDE = 4 };

/* Element (i, j) is at[i * down + j * across]. */
typedef struct {
    const float *at;
    count down, across;
} Matrix;

/* a is [rows, depth]. The rows of b and c are `down` apart, unless b's have a `b_down` of their own.
 * A `start_down` of 0 adds a bias. Only b need not be aligned. */
typedef struct {
    count rows, depth, columns;
    Matrix a;
    const float *b;
    float *c;
    count down;
    const float *start;
    count start_down, b_down;
} Product;

typedef struct {
    void (*product)(Product p);
    void (*activate)(int is_tanh, float *x, count rows, count width);
    void (*deactivate)(int is_tanh, const float *x, float *gradient, count rows, count width);
    void (*add_rows)(const float *x, count rows, count width, float *sums);
} Loops;

static count least(count a, count b) { return a < b ? a : b; }
static count rounded_up(count n, count unit) { return (n + unit - 1) / unit * unit; }
static float *aligned(float *at) { return (float *)rounded_up((intptr_t)at, 64); }

/* A padded row's length. An odd number of cache lines spreads a column over all of the cache's sets. */
static count pitch(count width) { return rounded_up(width + TILE_ROWS, CACHE_LINE) | CACHE_LINE; }

static inline void copy(Matrix from, count rows, count columns, float *to, count to_down) {
    for (count i = 0; i < rows; i++)
        for (count j = 0; j < columns; j++) to[i * to_down + j] = from.at[i * from.down + j * from.across];
}

/* A mask for loading the first `n` of eight numbers. */
AVX2 static inline __m256i first_lanes(count n) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(least(n, 8)), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

#define BITS 256
#define TARGET "avx2,fma"
#define TILE_VECTORS 2
#include "loops.h"

#define BITS 512
#define TARGET "avx512f"
#define TILE_VECTORS 4
#include "loops.h"

/* The padding holds whatever was in memory, and on some processors a denormal there would cost dearly. */
static unsigned ignore_denormals(void) {
    unsigned before = _mm_getcsr();
    _mm_setcsr(before | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
    return before;
}

static const Loops *loops_of(count is_wide) { return is_wide ? &loops_512 : &loops_256; }
