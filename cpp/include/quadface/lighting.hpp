// Illumination normalization. Both functions write count x height x width values.
#pragma once

#include "quadface/batch_view.hpp"
#include "quadface/execution.hpp"

namespace quadface {

// Histogram equalisation of uint8 pixels. A constant image is unchanged.
void equalize(const BatchView& images, std::uint8_t* out, const Execution& execution = {});

struct TanTriggsOptions {
    float gamma = 0.2f;
    float inner_sigma = 1;
    float outer_sigma = 2;
    float alpha = 0.1f;
    float tau = 10;
};

// Gamma, difference of Gaussians, contrast equalisation (Tan and Triggs, 2010). Values lie in
// [-tau, tau].
void tan_triggs(const BatchView& images, const TanTriggsOptions& options, float* out,
                const Execution& execution = {});

}  // namespace quadface
