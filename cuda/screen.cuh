/* Ranking the centres for a run of WARP rows, by a matrix product on the tensor cores.
 *
 * The score s = x . c - |c|^2 / 2 ranks the centres as the distance does, since the squared
 * distance is |x|^2 - 2 s. It is only a screen: it cancels far from the origin, and is taken in
 * single precision whatever the rows are. A row is labelled here if its two best scores lie further
 * apart than their errors can explain, and is otherwise left in doubt.
 *
 * A lane is a member of a team of four. In each step of 16 columns, member m of team g has quad m
 * of rows g, g + 8, g + 16 and g + 24, and of centre g of each tile of 8. The instruction wants the
 * columns in another order, but any order that both factors share gives the same product. */
#pragma once

#include "rows.cuh"

constexpr int TEAM = 4, TEAMS = WARP / TEAM;
constexpr int SCREEN_CHUNK = 4 * TEAMS; /* centres at a time; or the last half as many */
constexpr int MOST_HELD_STEPS = 4;

struct Screen {
    const Quad<float> *parts;   /* of the centres, by tile, step and lane */
    const Quad<float> *origins; /* the scores at x = 0 of two centres, twice over */
    int count;
    float largest_square; /* of all |c|^2 */
};

__host__ __device__ constexpr int screen_steps(int quads)
{
    return (quads + TEAM - 1) / TEAM;
}

__device__ inline int team()
{
    return threadIdx.x % WARP / TEAM;
}

__device__ inline int member()
{
    return threadIdx.x % TEAM;
}

/* The tensor cores keep 11 bits of a factor, so each is given to them in two pieces. */
struct Pieces {
    unsigned high[4], low[4];

    __device__ void split(Quad<float> values)
    {
#pragma unroll
        for (int i = 0; i < 4; i++) {
            high[i] = (__float_as_uint(values.at[i]) + 0x1000) & 0xffffe000;
            low[i] = __float_as_uint(values.at[i] - __uint_as_float(high[i]));
        }
    }
};

/* 16 rows by 8 centres, over 8 columns. */
__device__ inline void add_product(float (&sums)[4], const unsigned *upper, const unsigned *lower,
                                   const unsigned *centre)
{
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(upper[0]), "r"(lower[0]), "r"(upper[1]), "r"(lower[1]), "r"(centre[0]),
          "r"(centre[1]));
}

/* The same over a step. The product of the two low pieces is too small to count. */
__device__ inline void add_step(float (&sums)[4], const Pieces &upper, const Pieces &lower,
                                const Pieces &centre)
{
#pragma unroll
    for (int i = 0; i < 4; i += 2) {
        add_product(sums, upper.low + i, lower.low + i, centre.high + i);
        add_product(sums, upper.high + i, lower.high + i, centre.low + i);
        add_product(sums, upper.high + i, lower.high + i, centre.high + i);
    }
}

/* What a lane knows of one row. */
struct Ranking {
    float best = -FLT_MAX, second = -FLT_MAX, square = 0;
    int label = 0;

    __device__ void add(float score)
    {
        second = fmaxf(second, fminf(score, best));
        best = fmaxf(score, best);
    }
};

/* Two lanes each know part of two rows. They exchange parts, so that each knows more of one row. */
__device__ inline Ranking trade(Ranking one, Ranking other, int partner)
{
    const bool keeps_other = member() & partner;
    Ranking kept = keeps_other ? other : one;
    const Ranking given = keeps_other ? one : other;
    const float best = __shfl_xor_sync(ALL_LANES, given.best, partner);
    const int label = __shfl_xor_sync(ALL_LANES, given.label, partner);
    kept.label = best > kept.best ? label : kept.label;
    kept.add(best);
    kept.second = fmaxf(kept.second, __shfl_xor_sync(ALL_LANES, given.second, partner));
    kept.square += __shfl_xor_sync(ALL_LANES, given.square, partner);
    return kept;
}

/* The rows stay in registers, unless STEPS is 0: then they are read again for each chunk. */
template <typename Real, int STEPS> class ScreenedRun
{
  public:
    __device__ ScreenedRun(Rows<Real> run, Screen screen) : run(run), screen(screen)
    {
#pragma unroll
        for (int step = 0; step < STEPS; step++)
#pragma unroll
            for (int r = 0; r < TEAM; r++)
                held[step][r] = load(r, step, true);
    }

    /* The label of the row with this lane's number, or -1 for doubt. */
    __device__ int label()
    {
        int first = 0;
        for (; screen.count - first > SCREEN_CHUNK / 2; first += SCREEN_CHUNK)
            rank<SCREEN_CHUNK / TEAMS>(first);
        if (first < screen.count)
            rank<SCREEN_CHUNK / TEAMS / 2>(first);
#pragma unroll
        for (Ranking &row : rankings) {
            const int code = __float_as_int(row.best) & CODE_BITS;
            row.label += code / 2 * TEAMS + 2 * member() + code % 2;
        }
        const Ranking own =
            trade(trade(rankings[0], rankings[1], 1), trade(rankings[2], rankings[3], 1), 2);
        const int lane = threadIdx.x % WARP;
        return __shfl_sync(ALL_LANES, is_certain(own) ? own.label : -1,
                           lane % TEAMS * TEAM + lane / TEAMS);
    }

  private:
    /* A score's last bits tell which of the lane's eight in a chunk it is. */
    static constexpr int CODE_BITS = 7;
    static constexpr int PREFETCHED_STEPS = 4;

    Rows<Real> run;
    Screen screen;
    Quad<float> held[STEPS > 0 ? STEPS : 1][TEAM];
    Ranking rankings[TEAM];

    /* (score & ~CODE_BITS) | code, which the compiler would make two instructions. */
    __device__ static float encode(float score, int code)
    {
        asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+f"(score) : "r"(~CODE_BITS), "r"(code));
        return score;
    }

    __device__ int steps() const
    {
        return STEPS > 0 ? STEPS : screen_steps(run.quads);
    }

    __device__ Quad<float> load(int r, int step, bool is_first_time)
    {
        const int q = TEAM * step + member();
        const Quad<Real> x = q < run.quads ? run[team() + TEAMS * r][q] : Quad<Real>{};
        const Quad<float> single = {
            {float(x.at[0]), float(x.at[1]), float(x.at[2]), float(x.at[3])}};
        if (is_first_time)
            rankings[r].square = add_dot(rankings[r].square, single, single);
        return single;
    }

    template <int TILES> __device__ void multiply(int first, int step, float (&scores)[TILES][2][4])
    {
        if (STEPS == 0 && step % 2 == 0 && TEAM * (step + PREFETCHED_STEPS) < run.quads)
            prefetch(run[threadIdx.x % WARP] + TEAM * (step + PREFETCHED_STEPS));
        Pieces x[TEAM];
#pragma unroll
        for (int r = 0; r < TEAM; r++)
            x[r].split(STEPS > 0 ? held[step][r] : load(r, step, first == 0));
#pragma unroll
        for (int tile = 0; tile < TILES; tile++) {
            const int64_t place = (int64_t{first} / TEAMS + tile) * steps() + step;
            Pieces centre;
            centre.split(screen.parts[place * WARP + threadIdx.x % WARP]);
            add_step(scores[tile][0], x[0], x[1], centre);
            add_step(scores[tile][1], x[2], x[3], centre);
        }
    }

    /* A lane gets the scores of centres 2 m and 2 m + 1 of each tile, for its team's rows. */
    template <int TILES> __device__ void rank(int first)
    {
        float scores[TILES][2][4];
#pragma unroll
        for (int tile = 0; tile < TILES; tile++) {
            const Quad<float> origins = screen.origins[first / 2 + tile * TEAM + member()];
#pragma unroll
            for (int i = 0; i < 8; i++)
                scores[tile][i / 4][i % 4] = origins.at[i % 4];
        }
#pragma unroll(STEPS > 0 ? STEPS : 2)
        for (int step = 0; step < steps(); step++)
            multiply(first, step, scores);
#pragma unroll
        for (int r = 0; r < TEAM; r++) {
            const float before = rankings[r].best;
#pragma unroll
            for (int code = 0; code < 2 * TILES; code++)
                rankings[r].add(encode(scores[code / 2][r / 2][r % 2 * 2 + code % 2], code));
            rankings[r].label = rankings[r].best > before ? first : rankings[r].label;
        }
    }

    /* Splitting, the code and each of a step's six instructions err by at most 2^-20 of
     * |x| |c| + |c|^2 / 2, which is under |x|^2 / 2 + |c|^2. A centre as near as the best has
     * |c| <= |x| + that distance, so |c|^2 <= 4 |x|^2 - 4 s. Overflow and underflow mean doubt. */
    __device__ bool is_certain(Ranking row) const
    {
        const float reach = fminf(screen.largest_square, 4 * (row.square - row.best));
        const float doubt = 0x1p-20f * (6 + 6 * steps()) * (row.square + 2 * fabsf(reach));
        return row.best - row.second > doubt + 1e-30f && row.square < 1e30f && row.best > -1e30f;
    }
};
