// exp(x + iy) and expm1(x + iy) for any x and y, on the math library's real functions.
// The GPU uses this for complex128 and wherever float would not do; the CPU as its plain kernel.
#pragma once
#include "triple.h"

typedef struct { double re, im; } complex_parts;

// exp(x) * factor. Powers of two are set aside, so nothing overflows or underflows on the way.
FORMULA double exp_times(double x, double factor) {
    if (fabs(x) < 700) return exp(x) * factor;
    const double ln2_high = 0x1.62e42fep-1, ln2_low = 0x1.f473de6af278fp-30;
    x = fmin(fmax(x, -1500.0), 1500.0);  // beyond this, every result is 0 or infinite
    double k = rint(x / ln2_high);
    int exponent;
    double fraction = frexp(factor, &exponent);
    return ldexp(exp((x - k * ln2_high) - k * ln2_low) * fraction, (int)k + exponent);
}

// (cos y, sin y). For huge y near a multiple of pi/2, glibc's double functions lose digits.
FORMULA complex_parts on_unit_circle(double y) {
    complex_parts w = {cos(y), sin(y)};
    if (fabs(y) > 1e6 && fabs(w.re * w.im) < 1e-6) {
        triple r = within_half_a_turn(y);
        w.re = nearest_double(plus_double(triple_cosine_less_one(r), 1));
        w.im = nearest_double(triple_sine(r));
    }
    return w;
}

// expm1's real part is expm1(x) cos y + (cos y - 1). It crosses zero along a curve, on which both
// terms are about min(x, 1) in size. Is it less than this share of them?
#define has_cancelled(re, x, share) (fabs(re) < (share) * ((x) < 1 ? (x) : 1))

RARE double cancelled_real_part(double x, double y) {
    triple dip = triple_cosine_less_one(within_half_a_turn(y));
    return nearest_double(triple_sum(triple_product(triple_expm1(x), plus_double(dip, 1)), dip));
}

FORMULA complex_parts exp_parts(double x, double y, int minus_one, double least_share) {
    complex_parts z;
    if (y == 0) {  // a zero imaginary part stays that zero, even beside inf or NaN
        z.re = minus_one ? expm1(x) + 0.0 : exp(x);
        z.im = y;
    } else if (isinf(x) && !isfinite(y)) {  // no angle, but the modulus is known
        z.re = x > 0 ? x : 0.0 - minus_one;
        z.im = x > 0 ? y - y : copysign(0.0, y);
    } else if (isnan(x) || !isfinite(y)) {
        z.re = z.im = NAN;
    } else {
        complex_parts unit = on_unit_circle(y);
        z.im = exp_times(x, unit.im);
        if (minus_one && fabs(x) < 1) {
            double half_sine = sin(y / 2);
            z.re = expm1(x) * unit.re - 2 * half_sine * half_sine;
        } else {
            z.re = exp_times(x, unit.re) - minus_one;
        }
        if (minus_one && has_cancelled(z.re, x, least_share)) z.re = cancelled_real_part(x, y);
    }
    return z;
}

// Of a double's 53 bits, cancelling may take 15, or 36 if the result will be rounded to floats.
#define complex_exp(x, y, minus_one) exp_parts(x, y, minus_one, 0x1p-15)
#define complex64_exp(x, y, minus_one) exp_parts(x, y, minus_one, 0x1p-36)
