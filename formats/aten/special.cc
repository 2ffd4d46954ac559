// The functions of torch.special.
#include "isotrace/tracer/ops/special.h"
#include "isotrace/formats/aten/adapters.h"
#include "isotrace/formats/aten/binding.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"

namespace isotrace::aten {
namespace {

// A shifted one is defined on [0, 1].
Result Polynomial(const Call& c, std::string_view family, bool shifted = false) {
  const Tensor x = c.tensor("x"), n = c.tensor("n");
  return orthogonal_polynomial(family, shifted ? to(x, internal::FloatingType({x, n})) * 2 - 1 : x,
                               n);
}

const Family kSpecial = {
    {"lgamma special_gammaln", Unary<lgamma>},
    {"digamma special_digamma special_psi", Unary<digamma>},
    {"polygamma special_polygamma",
     [](const Call& c) -> Result { return polygamma(c.integer("n"), c.tensor("self")); }},
    {"mvlgamma special_multigammaln",
     [](const Call& c) -> Result { return mvlgamma(c.tensor("self"), c.integer("p")); }},
    {"igamma special_gammainc", Binary<igamma>},
    {"igammac special_gammaincc", Binary<igammac>},
    {"special_zeta", Binary<zeta>},
    {"erfc special_erfc", Unary<erfc>},
    {"special_erfcx", Unary<erfcx>},
    {"erfinv special_erfinv", Unary<erfinv>},
    {"special_ndtr", Unary<ndtr>},
    {"special_log_ndtr", Unary<log_ndtr>},
    {"special_ndtri", Unary<ndtri>},
    {"special_entr", Unary<entr>},
    {"special_xlog1py", Binary<xlog1py>},
    {"i0 special_i0 special_modified_bessel_i0", Unary<i0>},
    {"special_i0e", Unary<i0e>},
    {"special_i1 special_modified_bessel_i1", Unary<i1>},
    {"special_i1e", Unary<i1e>},
    {"special_modified_bessel_k0", Unary<modified_bessel_k0>},
    {"special_modified_bessel_k1", Unary<modified_bessel_k1>},
    {"special_scaled_modified_bessel_k0", Unary<scaled_modified_bessel_k0>},
    {"special_scaled_modified_bessel_k1", Unary<scaled_modified_bessel_k1>},
    {"special_bessel_j0", Unary<bessel_j0>},
    {"special_bessel_j1", Unary<bessel_j1>},
    {"special_bessel_y0", Unary<bessel_y0>},
    {"special_bessel_y1", Unary<bessel_y1>},
    {"special_spherical_bessel_j0", Unary<spherical_bessel_j0>},
    {"special_airy_ai", Unary<airy_ai>},
    {"special_chebyshev_polynomial_t", [](const Call& c) { return Polynomial(c, "chebyshev_t"); }},
    {"special_chebyshev_polynomial_u", [](const Call& c) { return Polynomial(c, "chebyshev_u"); }},
    {"special_chebyshev_polynomial_v", [](const Call& c) { return Polynomial(c, "chebyshev_v"); }},
    {"special_chebyshev_polynomial_w", [](const Call& c) { return Polynomial(c, "chebyshev_w"); }},
    {"special_shifted_chebyshev_polynomial_t",
     [](const Call& c) { return Polynomial(c, "chebyshev_t", true); }},
    {"special_shifted_chebyshev_polynomial_u",
     [](const Call& c) { return Polynomial(c, "chebyshev_u", true); }},
    {"special_shifted_chebyshev_polynomial_v",
     [](const Call& c) { return Polynomial(c, "chebyshev_v", true); }},
    {"special_shifted_chebyshev_polynomial_w",
     [](const Call& c) { return Polynomial(c, "chebyshev_w", true); }},
    {"special_hermite_polynomial_h", [](const Call& c) { return Polynomial(c, "hermite_h"); }},
    {"special_hermite_polynomial_he", [](const Call& c) { return Polynomial(c, "hermite_he"); }},
    {"special_laguerre_polynomial_l", [](const Call& c) { return Polynomial(c, "laguerre"); }},
    {"special_legendre_polynomial_p", [](const Call& c) { return Polynomial(c, "legendre"); }},
};

}  // namespace
}  // namespace isotrace::aten
