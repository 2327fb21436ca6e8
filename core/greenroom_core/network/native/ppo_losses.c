/* PPO's two losses, each as a `Loss` of mlp.c. The learner's compiled_losses.py is the only caller.
 *
 * They follow the formulas in the learner's ppo/on_numpy/gradient.py, for eight rows at a time.
 */
#include "product.h"

#include "exponentials.h"

typedef struct {
    const float *targets;
    double *sums; /* The loss is added to the first. */
    float weight; /* Of each row in the loss. */
} CriticLoss;

AVX2 void critic_loss(const CriticLoss *c, const count *chosen, count rows, float *values, count down) {
    float squares = 0;
    for (count i = 0; i < rows; i++) {
        float error = values[i] - c->targets[chosen[i]];
        squares += error * error;
        values[i] = c->weight * error;
    }
    c->sums[0] += 0.5 * c->weight * squares;
}

typedef struct {
    count wholes, logits, means; /* The outputs are the logits of each whole number, and then the means. */
    const count *choices;        /* Of each whole number. */
    const float *samples;        /* By row: the action, its log-probability, and its advantage. */
    const uint8_t *banned;       /* NULL, or by row: a flag for each logit. */
    const float *log_std;
    float *at_log_std; /* It is added to. */
    double *sums;      /* The loss, the entropy, the KL and the share clipped are added to these. */
    float weight, clip, entropy_weight, largest_log_ratio, banned_logit;
} PolicyLoss;

#define ALL(x) _mm256_set1_ps(x)
AVX2 static inline __m256 one_if(__v8si holds) { return _mm256_and_ps((__m256)holds, ALL(1)); }
AVX2 static inline float sum_of(__m256 x) { return x[0] + x[1] + x[2] + x[3] + x[4] + x[5] + x[6] + x[7]; }

AVX2 static inline __m256 precision_of(float log_std) {
    return exp_of(_mm256_min_ps(ALL(88), ALL(-log_std)));
}

AVX2 static inline __m256 column(const PolicyLoss *p, const count *rows, count j) {
    __m256 found;
    for (int k = 0; k < 8; k++) found[k] = p->samples[rows[k] * (p->wholes + p->means + 2) + j];
    return found;
}

#define AT(i) (*(__m256 *)(x + (i) * down))

/* Turns one whole number's logits into log-probabilities. Returns that of the `action`. */
AVX2 static inline __m256 log_softmax(float *x, count down, count choices, __m256 action, __m256 *entropy) {
    __m256 most = AT(0), total = {0}, weighted = {0}, found = {0};
    for (count i = 1; i < choices; i++) most = _mm256_max_ps(most, AT(i));
    for (count i = 0; i < choices; i++) {
        __m256 weight = exp_of(AT(i) -= most);
        total += weight, weighted += weight * AT(i);
    }
    __m256 log_total = log_of(total);
    for (count i = 0; i < choices; i++)
        found += _mm256_and_ps((__m256)(action == (float)i), AT(i) -= log_total);
    *entropy += log_total - weighted / total;
    return found;
}

/* d log p(a) / d logits = onehot(a) - p, and d entropy / d logits = -p * (log p + entropy). */
AVX2 static inline void to_slopes(float *x, count down, count choices, __m256 action, __m256 slope,
                                  float bonus) {
    __m256 entropy = {0};
    for (count i = 0; bonus && i < choices; i++) entropy -= exp_of(AT(i)) * AT(i);
    for (count i = 0; i < choices; i++)
        AT(i) = exp_of(AT(i)) * (bonus * (AT(i) + entropy) - slope) + slope * one_if(action == (float)i);
}

AVX2 void policy_loss(const PolicyLoss *p, const count *chosen, count n, float *values, count down) {
    __m256 sums[4] = {0};
    float bonus = p->entropy_weight * p->weight;
    for (count first = 0; first < n; first += 8) {
        count rows[8]; /* Past the end they repeat the last, and have no weight. */
        for (int k = 0; k < 8; k++) rows[k] = chosen[least(first + k, n - 1)];
        __m256 live = (__m256)first_lanes(n - first), weight = _mm256_and_ps(live, ALL(p->weight));
        float *x = values + first;
        for (count i = 0; i < p->logits + p->means; i++) AT(i) = _mm256_and_ps(live, AT(i));
        for (count i = 0; p->banned && i < p->logits; i++)
            for (int k = 0; k < 8; k++)
                if (p->banned[rows[k] * p->logits + i]) AT(i)[k] = p->banned_logit;

        __m256 log_ratio = -column(p, rows, p->wholes + p->means), entropy = {0};
        for (count i = 0, at = 0; i < p->wholes; at += p->choices[i++])
            log_ratio += log_softmax(x + at * down, down, p->choices[i], column(p, rows, i), &entropy);
        for (count i = 0; i < p->means; i++) { /* Each mean gives way to z = (action - mean) / std. */
            __m256 z = (column(p, rows, p->wholes + i) - AT(p->logits + i)) * precision_of(p->log_std[i]);
            float log_scale = p->log_std[i] + 0.91893853f; /* ln(2 pi) / 2 */
            z = AT(p->logits + i) = _mm256_and_ps(live, z);
            log_ratio -= 0.5f * z * z + log_scale, entropy += log_scale + 0.5f;
        }

        __v8si sane = log_ratio <= p->largest_log_ratio;
        __m256 t = _mm256_min_ps(ALL(p->largest_log_ratio), log_ratio), ratio = exp_of(t);
        __m256 advantage = column(p, rows, p->wholes + p->means + 1), gain = ratio * advantage;
        __m256 clipped = _mm256_min_ps(ALL(1 + p->clip), _mm256_max_ps(ALL(1 - p->clip), ratio));
        __m256 small_kl = t * t * (1.f / 2 + t * (1.f / 6 + t * (1.f / 24 + t * (1.f / 120))));
        sums[0] -= weight * _mm256_min_ps(clipped * advantage, gain);
        sums[1] += weight * entropy;
        sums[2] += weight * _mm256_blendv_ps(ratio - 1 - t, small_kl, (__m256)(t * t < 0.01f));
        sums[3] += weight * one_if(clipped != ratio);

        /* d loss / d log p = -r * A, or 0 where r has already moved `clip` in the direction of A. */
        __v8si stopped = ((advantage > 0) & (ratio > clipped)) | ((advantage < 0) & (ratio < clipped));
        __m256 slope = -weight * gain * one_if(sane & ~stopped);
        for (count i = 0, at = 0; i < p->wholes; at += p->choices[i++])
            to_slopes(x + at * down, down, p->choices[i], column(p, rows, i), slope, bonus);
        for (count i = 0; i < p->means; i++) {
            __m256 z = AT(p->logits + i);
            p->at_log_std[i] += sum_of((z * z - 1) * slope - p->entropy_weight * weight);
            AT(p->logits + i) = z * precision_of(p->log_std[i]) * slope;
        }
    }
    for (int i = 0; i < 4; i++) p->sums[i] += sum_of(sums[i]);
}
