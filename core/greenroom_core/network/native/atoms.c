/* Distributions over atoms that are evenly spaced from -last to last, as [atoms, n]. atoms.py calls these. */
#include "product.h"

#include "exponentials.h"

/* Turns logits into chances where they lie, and writes each distribution's mean. */
AVX2 void atom_chances(float *logits, count atoms, count n, float last, float *means) {
    for (count j = 0; j < n; j += 8) {
        __m256i lanes = first_lanes(n - j);
        __m256 column[atoms], most = _mm256_set1_ps(-__builtin_inff()), sum = {0}, mean = {0};
        for (count i = 0; i < atoms; i++)
            most = _mm256_max_ps(most, column[i] = _mm256_maskload_ps(logits + i * n + j, lanes));
        for (count i = 0; i < atoms; i++) {
            sum += column[i] = exp_of(column[i] - most);
            mean += column[i] * (last * (2.f * i / (atoms - 1) - 1));
        }
        __m256 share = 1 / sum, results = mean * share;
        size_t bytes = least(n - j, 8) * sizeof(float);
        for (count i = 0; i < atoms; i++) {
            column[i] *= share;
            if (j + 8 <= n)
                _mm256_storeu_ps(logits + i * n + j, column[i]);
            else
                memcpy(logits + i * n + j, column + i, bytes);
        }
        memcpy(means + j, &results, bytes);
    }
}

/* The distribution of reward + discount * atom. Each chance is split between the two nearest atoms. */
AVX2 void project_atoms(const float *chances, const float *rewards, const float *discounts, count atoms,
                        count n, float last, float *projected) {
    float gaps = atoms - 1, per_unit = gaps / (2 * last);
    memset(projected, 0, atoms * n * sizeof(float));
    for (count i = 0; i < atoms; i++)
        for (count j = 0; j < n; j++) {
            float place = rewards[j] * per_unit + discounts[j] * (i - gaps / 2) + gaps / 2;
            place = place > 0 ? (place < gaps ? place : gaps) : 0; /* Even NaN is within the array. */
            count below = least((count)place, atoms - 2);
            float chance = chances[i * n + j], above = chance * (place - below);
            projected[below * n + j] += chance - above;
            projected[(below + 1) * n + j] += above;
        }
}
