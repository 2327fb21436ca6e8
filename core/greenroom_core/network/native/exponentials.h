/* e^x and its inverse, for eight numbers at a time. The C library's would tie a wheel to its version. */

/* For x <= 88, as 2^whole times Taylor's series for the rest. NaN stays NaN. */
AVX2 static inline __m256 exp_of(__m256 x) {
    __m256 t = _mm256_max_ps(_mm256_set1_ps(-100), x * 1.44269504f);
    __m256i whole = _mm256_cvtps_epi32(t);
    __m256 y = (t - _mm256_cvtepi32_ps(whole)) * 0.69314718f, y2 = y * y;
    __m256 series =
        (1 + y) + y2 * ((1.f / 2 + y * (1.f / 6)) + y2 * (1.f / 24 + y * (1.f / 120) + y2 * (1.f / 720)));
    return series * (__m256)_mm256_slli_epi32(_mm256_add_epi32(whole, _mm256_set1_epi32(127)), 23);
}

/* For x >= 1. With x = 2^whole m and m near 1, ln m = 2 atanh((m - 1) / (m + 1)). NaN stays NaN. */
AVX2 static inline __m256 log_of(__m256 x) {
    __m256i whole = _mm256_srai_epi32(_mm256_sub_epi32((__m256i)x, (__m256i)_mm256_set1_ps(0.70710678f)), 23);
    __m256 m = (__m256)_mm256_sub_epi32((__m256i)x, _mm256_slli_epi32(whole, 23));
    __m256 s = (m - 1) / (m + 1), s2 = s * s;
    __m256 series = 2 + s2 * (2.f / 3 + s2 * (2.f / 5 + s2 * (2.f / 7 + s2 * (2.f / 9))));
    return _mm256_cvtepi32_ps(whole) * 0.69314718f + s * series + 0 * x;
}
