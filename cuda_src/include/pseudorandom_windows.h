// The pseudorandom windows of fractional pooling along one axis, in float32 as Paddle computes them.
#pragma once
#include "portable.h"

FORMULA int64_t at_least(int64_t value, int64_t least) { return value > least ? value : least; }
FORMULA int64_t at_most(int64_t value, int64_t most) { return value < most ? value : most; }

// Write the first `steps` edges of a sequence that goes from 0 to `length` in so many steps.
// Each follows the formula if it can. It is clamped so that the step to it, and each step that
// remains, can be the floor or the ceiling of length / steps.
FORMULA void legal_edges(int64_t* edges, int64_t steps, int64_t length, float alpha, float shift) {
    int64_t short_step = length / steps, long_step = (length + steps - 1) / steps;
    int64_t edge = 0, origin = (int64_t)(shift * alpha);
    edges[0] = 0;
    for (int64_t i = 1; i < steps; ++i) {
        int64_t least = at_least(edge + short_step, length - (steps - i) * long_step);
        int64_t most = at_most(edge + long_step, length - (steps - i) * short_step);
        edge = (int64_t)(((float)i + shift) * alpha) - origin;
        edges[i] = edge = at_most(at_least(edge, least), most);
    }
}

// m windows over n inputs. With a kernel k they all have that length; with k = 0 they tile the axis.
FORMULA void axis_windows(int64_t* starts, int64_t* stops, int64_t n, int64_t m, int64_t k, float u,
                          int overlapping) {
    if (k) {
        if (m > 1) legal_edges(starts, m - 1, n - k, (float)(n - k) / (float)(m - 1), u);
        starts[m - 1] = m > 1 ? n - k : 0;
        for (int64_t i = 0; i < m; ++i) stops[i] = starts[i] + k;
        return;
    }
    float alpha = (float)n / (float)m;
    float first_limit = (float)(n / m + 2) / alpha - 1;
    float last_limit = (float)(n + 1 - n / m) / alpha - (float)(m - 1);
    legal_edges(starts, m, n, alpha, u * (last_limit < first_limit ? last_limit : first_limit));
    for (int64_t i = 0; i < m - 1; ++i) stops[i] = starts[i + 1] + overlapping;
    stops[m - 1] = n;
}
