/* The inner loops of product.h, which includes this once for each width of vector.
 *
 * It sets BITS, the TARGET that has such vectors, and TILE_VECTORS: how many of them fit across a tile
 * without its sums leaving the registers. Each name here gets BITS appended.
 */
#define LANES (BITS / 32)
#define OWN(name) JOIN(name, _, BITS)
#define OP(name) JOIN(_mm, BITS, _##name)
#define Floats JOIN(__m, BITS, )
#define Wholes JOIN(__m, BITS, i)
#define LOOP __attribute__((target(TARGET))) static
#define INLINE LOOP inline __attribute__((always_inline))

/* The columns from j of c = start + a b, in tiles whose size is a constant. */
INLINE void OWN(tiles)(int tile_rows, int vectors, count j, Product p) {
    for (count i = 0; i < p.rows; i += tile_rows) {
        Floats sums[TILE_ROWS][TILE_VECTORS];
        EACH(r, tile_rows)
            EACH(v, vectors) {
                count at = (i + r) * p.start_down + j + LANES * v;
                sums[r][v] = p.start ? OP(load_ps)(p.start + at) : OP(setzero_ps)();
            }
        const float *a = p.a.at + i * p.a.down, *b = p.b + j;
        for (count k = 0; k < p.depth; k++, a += p.a.across, b += p.b_down)
            EACH(r, tile_rows)
                EACH(v, vectors)
                    sums[r][v] =
                        OP(fmadd_ps)(OP(set1_ps)(a[r * p.a.down]), OP(loadu_ps)(b + LANES * v), sums[r][v]);
        EACH(r, tile_rows)
            EACH(v, vectors) OP(store_ps)(p.c + (i + r) * p.down + j + LANES * v, sums[r][v]);
    }
}

INLINE count OWN(strip)(int vectors, count j, Product p) {
    if (p.rows <= 4)
        OWN(tiles)(4, vectors, j, p);
    else
        OWN(tiles)(TILE_ROWS, vectors, j, p);
    return LANES * vectors;
}

LOOP void OWN(product)(Product p) {
    if (!p.b_down) p.b_down = p.down;
    for (count j = 0; j < p.columns;)
        if (p.columns - j > LANES * (TILE_VECTORS - 1))
            j += OWN(strip)(TILE_VECTORS, j, p);
        else if (p.columns - j > LANES)
            j += OWN(strip)(2, j, p);
        else
            j += OWN(strip)(1, j, p);
}

/* A ratio of polynomials, fitted for the least relative error up to 7.9, where tanh is 1 - 3e-7. It is within
 * 4e-7 everywhere, and takes two thirds of the operations of a way through e^x. NaN stays NaN. */
INLINE Floats OWN(tanh)(Floats x) {
    x = OP(max_ps)(OP(set1_ps)(-7.9f), OP(min_ps)(OP(set1_ps)(7.9f), x));
    Floats s = x * x;
    Floats above = 1 + s * (0.134528592f + s * (0.0035816431f + s * (2.20669408e-5f + s * 1.54896327e-8f)));
    Floats below = 1 + s * (0.467861891f + s * (0.0262023378f + s * (3.42798419e-4f + s * 8.62371849e-7f)));
    return x * above / below;
}

LOOP void OWN(activate)(int is_tanh, float *x, count rows, count width) {
    for (count i = 0, down = pitch(width); i < rows; i++)
        for (count j = i * down; j < i * down + width; j += LANES) {
            Floats *at = (Floats *)(x + j);
            *at = is_tanh ? OWN(tanh)(*at) : OP(max_ps)(OP(setzero_ps)(), *at);
        }
}

/* Multiplies the gradient at an activation's outputs `x` by its slope there. */
LOOP void OWN(deactivate)(int is_tanh, const float *x, float *gradient, count rows, count width) {
    for (count i = 0, down = pitch(width); i < rows; i++)
        for (count j = i * down; j < i * down + width; j += LANES) {
            Floats y = OP(load_ps)(x + j), *at = (Floats *)(gradient + j);
            if (is_tanh)
                *at *= 1 - y * y;
            else
                *at = (Floats)((Wholes)*at & (Wholes)(y > 0));
        }
}

/* Each addition waits for the one before, so `n` vectors are summed side by side. */
INLINE count OWN(add_columns)(int n, const float *x, count rows, count down, float *sums) {
    Floats sum[SIDE_BY_SIDE];
    EACH(v, n) sum[v] = OP(load_ps)(sums + LANES * v);
    for (count i = 0; i < rows; i++) EACH(v, n) sum[v] += OP(load_ps)(x + i * down + LANES * v);
    EACH(v, n) OP(store_ps)(sums + LANES * v, sum[v]);
    return LANES * n;
}

LOOP void OWN(add_rows)(const float *x, count rows, count width, float *sums) {
    for (count j = 0, down = pitch(width); j < width;)
        if (width - j > LANES * (SIDE_BY_SIDE - 1))
            j += OWN(add_columns)(SIDE_BY_SIDE, x + j, rows, down, sums + j);
        else
            j += OWN(add_columns)(1, x + j, rows, down, sums + j);
}

static const Loops OWN(loops) = {OWN(product), OWN(activate), OWN(deactivate), OWN(add_rows)};

#undef BITS
#undef TARGET
#undef TILE_VECTORS
