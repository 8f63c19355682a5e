#include "matching/elastic_representation.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <numeric>

namespace quadface {
namespace {

constexpr float lowest_score = -std::numeric_limits<float>::infinity();

float get_l1_length(Shift shift) {
    return static_cast<float>(std::abs(shift.dy) + std::abs(shift.dx));
}

// 1 at or below `low`, 0 at or above `high`, and linear between them.
float compute_ramp(float value, float low, float high) {
    return std::clamp((high - value) / (high - low), 0.0f, 1.0f);
}

void add_scaled(std::vector<float>& totals, float weight, const std::vector<float>& values) {
    for (std::size_t i = 0; i < totals.size(); ++i) totals[i] += weight * values[i];
}

std::size_t find_max_index(const std::vector<float>& values) {
    return static_cast<std::size_t>(std::max_element(values.begin(), values.end()) -
                                    values.begin());
}

// The lead of the best score over the second best.
float compute_margin(std::vector<float> scores) {
    if (scores.size() < 2) return lowest_score;
    std::partial_sort(scores.begin(), scores.begin() + 2, scores.end(), std::greater{});
    return scores[0] - scores[1];
}

// Adds one offset to every score. The sum is in fixed point, so it does not depend on their order.
void set_mean(std::vector<float>& scores, double mean) {
    constexpr double scale = 1 << 24;
    double sum = 0;
    for (const float score : scores) sum += std::trunc(score * scale);
    const auto offset = static_cast<float>(mean - sum / scale / static_cast<double>(scores.size()));
    for (float& score : scores) score += offset;
}

// Column-wise max over global shifts of the sum over tiles of the max over tile shifts.
class ShiftPooling {
public:
    ShiftPooling(const std::vector<std::vector<std::size_t>>& neighbourhoods, std::size_t width)
        : neighbourhoods_(neighbourhoods), width_(width), sums_(neighbourhoods.size() * width) {}

    // `rows` has one row of `width` values per shift index.
    void add_tile(const float* rows) {
        ++tile_count_;
        for (std::size_t i = 0; i < neighbourhoods_.size(); ++i)
            simd::get_face_kernels().add_row_maxima(rows, width_, neighbourhoods_[i].data(),
                                                    neighbourhoods_[i].size(), &sums_[i * width_]);
    }

    // The mean over tiles, at each column's best global shift.
    std::vector<float> compute_maxima() const {
        std::vector<float> maxima(width_, lowest_score);
        for (std::size_t i = 0; i < neighbourhoods_.size(); ++i)
            for (std::size_t column = 0; column < width_; ++column)
                maxima[column] = std::max(maxima[column], sums_[i * width_ + column]);
        for (float& value : maxima) value /= tile_count_;
        return maxima;
    }

private:
    const std::vector<std::vector<std::size_t>>& neighbourhoods_;
    std::size_t width_;
    float tile_count_ = 0;
    std::vector<float> sums_;
};

}  // namespace

// The dot products of a probe's tiles with the templates', at the shifts requested so far.
class ElasticRepresentation::Similarities {
public:
    Similarities(const MultiScaleLbpPlan& plan, const Grid& grid, std::size_t stride,
                 bool is_mirrored)
        : grid_(grid),
          is_mirrored_(is_mirrored),
          stride_(stride),
          scale_(compute_unit_scale(plan, grid.plan)),
          values_(grid.panels.size() * grid.shifts.size() * stride) {}

    const std::vector<Shift>& get_shifts() const { return shifts_; }
    // One row per entry of get_shifts().
    float* get_rows(std::size_t tile) const {
        return &values_[tile * grid_.shifts.size() * stride_];
    }

    // Computes the missing rows, and returns `neighbourhoods` as indices into get_shifts().
    Neighbourhoods extend(const DenseCellHistograms& probe, Neighbourhoods neighbourhoods) {
        const std::size_t first = shifts_.size(), bytes = grid_.plan.tile_bytes;
        for (std::vector<std::size_t>& neighbourhood : neighbourhoods)
            for (std::size_t& index : neighbourhood) {
                std::size_t& row = row_indices_[index];
                if (row == SIZE_MAX) {
                    row = shifts_.size();
                    shifts_.push_back(grid_.shifts[index]);
                }
                index = row;
            }
        // The padding keeps the rows out of one cache set.
        const std::size_t count = shifts_.size() - first, padded_bytes = bytes + 64;
        const Buffer<std::uint8_t> tiles(count * padded_bytes);
        std::vector<const std::uint8_t*> rows(count);
        for (std::size_t tile = 0; tile < grid_.panels.size(); ++tile) {
            for (std::size_t i = 0; i < count; ++i) {
                rows[i] = &tiles[i * padded_bytes];
                probe.copy_tile(grid_.matcher.grid_index, tile, shifts_[first + i],
                                &tiles[i * padded_bytes], is_mirrored_);
            }
            grid_.panels[tile].multiply(rows, 0, scale_, get_rows(tile) + first * stride_);
        }
        return neighbourhoods;
    }

    // The shift at which one of the first `template_count` templates is most similar.
    Shift find_best_shift(std::size_t template_count, float shift_penalty) const {
        std::vector<float> maxima, sums(template_count);
        for (std::size_t row = 0; row < shifts_.size(); ++row) {
            std::fill(sums.begin(), sums.end(), 0.0f);
            for (std::size_t tile = 0; tile < grid_.panels.size(); ++tile)
                for (std::size_t i = 0; i < template_count; ++i)
                    sums[i] += get_rows(tile)[row * stride_ + i];
            maxima.push_back(sums[find_max_index(sums)] / static_cast<float>(grid_.panels.size()) -
                             shift_penalty * get_l1_length(shifts_[row]));
        }
        return shifts_[find_max_index(maxima)];
    }

    // Each template's similarity at its own best shifts.
    std::vector<float> pool(const Neighbourhoods& neighbourhoods, float shift_penalty) const {
        ShiftPooling pooling(neighbourhoods, stride_);
        const Buffer<float> penalized(shifts_.size() * stride_);
        for (std::size_t tile = 0; tile < grid_.panels.size(); ++tile) {
            const float* rows = get_rows(tile);
            for (std::size_t row = 0; row < shifts_.size(); ++row) {
                const float penalty = shift_penalty * get_l1_length(shifts_[row]);
                for (std::size_t i = row * stride_; i < (row + 1) * stride_; ++i)
                    penalized[i] = rows[i] - penalty;
            }
            pooling.add_tile(penalized.data());
        }
        return pooling.compute_maxima();
    }

private:
    const Grid& grid_;
    bool is_mirrored_;
    std::size_t stride_;
    float scale_;
    Buffer<float> values_;
    std::vector<Shift> shifts_;
    std::vector<std::size_t> row_indices_ = std::vector<std::size_t>(grid_.shifts.size(), SIZE_MAX);
};

struct ElasticRepresentation::CoarseResult {
    std::vector<float> scores;
    std::vector<Shift> best_shifts;  // one per class

    Shift get_best_shift() const { return best_shifts[find_max_index(scores)]; }
};

ElasticRepresentation::ElasticRepresentation(const MultiScaleLbpPlan& plan,
                                             const CollaborativeConfig& config,
                                             const TemplateSet& templates,
                                             std::vector<std::size_t> selection)
    : Representation(plan, config, templates, std::move(selection)),
      gallery_class_count_(templates.class_count),
      stride_(round_up(descriptors_.size(), simd::panel_lanes)),
      fine_(make_grid(config.matchers[0])),
      coarse_(remove_odd_shifts(make_grid(config.matchers[1]))),
      fine_neighbourhoods_(list_local_shifts(fine_.shifts, fine_.matcher)),
      coarse_neighbourhoods_(list_local_shifts(coarse_.shifts, coarse_.matcher)) {
    const std::size_t row_count = descriptors_.size();
    const float coarse_fraction = config.elastic.elastic_coarse_fraction;
    const Buffer<float> gram = allocate_float_plane(row_count * stride_);
    factorize_grid(fine_, row_count <= config.elastic.max_tile_regression_size, 1 - coarse_fraction,
                   gram.data());
    factorize_grid(coarse_, true, coarse_fraction, gram.data());
    elastic_ = factorize(gram.data(), stride_, fine_.matcher.ridge);
}

ElasticRepresentation::Grid ElasticRepresentation::make_grid(const MatcherConfig& matcher) const {
    return {matcher, plan_.grids[matcher.grid_index],
            enumerate_shifts(matcher.max_shift, config_.max_l1_shift)};
}

// Coarse cells change little in one unit, so a checkerboard of shifts is as accurate as all.
ElasticRepresentation::Grid ElasticRepresentation::remove_odd_shifts(Grid grid) {
    std::erase_if(grid.shifts, [](Shift shift) { return (shift.dy + shift.dx) % 2 != 0; });
    return grid;
}

void ElasticRepresentation::factorize_grid(Grid& grid, bool has_regressions, float elastic_fraction,
                                           float* elastic_gram) {
    const std::size_t row_count = descriptors_.size(), tile_count = grid.plan.get_tile_count();
    const float tile_fraction = elastic_fraction / static_cast<float>(tile_count);
    const Buffer<float> gram = allocate_float_plane(row_count * stride_);
    double trace = 0;
    for (std::size_t tile = 0; tile < tile_count; ++tile) {
        compute_gram_matrix(grid.plan, tile,
                            grid.panels.emplace_back(row_count, grid.plan.tile_bytes), gram.data());
        for (std::size_t row = 0; row < row_count; ++row) {
            trace += gram[row * stride_ + row];
            for (std::size_t i = row * stride_ + row; i < row * stride_ + row_count; ++i)
                elastic_gram[i] += tile_fraction * gram[i];
        }
        if (has_regressions)
            grid.regressions.push_back(factorize(gram.data(), stride_, grid.matcher.ridge));
    }
    grid.mean_squared_norm =
        static_cast<float>(trace / static_cast<double>(row_count * tile_count));
}

// Returns a row of class scores for each of `count` rows of similarities, and writes each row's
// k.b.
std::vector<float> ElasticRepresentation::regress(const Regression& regression,
                                                  const float* similarities, std::size_t count,
                                                  float* explained) const {
    const auto transpose = simd::get_kernels().transpose;
    const std::size_t lanes = round_up(count, simd::panel_lanes), class_count = classes_.size();
    const Buffer<float> padded(lanes * stride_), coefficients(stride_ * lanes),
        all_explained(lanes);
    std::fill_n(std::copy_n(similarities, count * stride_, padded.data()),
                (lanes - count) * stride_, 0.0f);
    transpose(padded.data(), lanes, stride_, coefficients.data());
    regression.ridge.solve_blocked(coefficients.data(), lanes, all_explained.data());
    std::copy_n(all_explained.data(), count, explained);

    std::vector<float> by_class(class_count * lanes), by_row(class_count * lanes);
    for (std::size_t index = 0; index < class_count; ++index) {
        const float weight = regression.class_size_weights[index];
        for (const std::size_t row : rows_by_class_[index])
            for (std::size_t first = 0; first < lanes; first += simd::panel_lanes) {
                float* __restrict sums = &by_class[index * lanes + first];
                const float* __restrict terms = &coefficients[row * lanes + first];
                for (std::size_t lane = 0; lane < simd::panel_lanes; ++lane)
                    sums[lane] += weight * terms[lane];
            }
    }
    transpose(by_class.data(), class_count, lanes, by_row.data());
    by_row.resize(count * class_count);
    return by_row;
}

ElasticRepresentation::CoarseResult ElasticRepresentation::match_coarse(
    const Similarities& similarities) const {
    const std::vector<Shift>& shifts = similarities.get_shifts();
    const std::size_t class_count = classes_.size();
    std::vector<float> explained(shifts.size());
    const std::vector<float> rows =
        regress(coarse_.regressions[0], similarities.get_rows(0), shifts.size(), explained.data());
    const float max_explained = explained[find_max_index(explained)];
    CoarseResult result{std::vector<float>(class_count, lowest_score),
                        std::vector<Shift>(class_count)};
    for (std::size_t row = 0; row < shifts.size(); ++row) {
        const float offset = coarse_.matcher.residual_weight * (explained[row] - max_explained);
        for (std::size_t index = 0; index < class_count; ++index) {
            const float score = rows[row * class_count + index] + offset;
            if (score <= result.scores[index]) continue;
            result.scores[index] = score;
            result.best_shifts[index] = shifts[row];
        }
    }
    return result;
}

std::vector<float> ElasticRepresentation::match_elastic(const std::vector<float>& fine,
                                                        const std::vector<float>& coarse) const {
    const float coarse_fraction = config_.elastic.elastic_coarse_fraction;
    std::vector<float> similarities(stride_);
    add_scaled(similarities, 1 - coarse_fraction, fine);
    add_scaled(similarities, coarse_fraction, coarse);
    float explained;
    return regress(*elastic_, similarities.data(), 1, &explained);
}

std::vector<float> ElasticRepresentation::match_tiles(const Similarities& similarities,
                                                      const std::vector<std::size_t>& neighbourhood,
                                                      float shift_penalty) const {
    const std::size_t class_count = classes_.size(), shift_count = neighbourhood.size();
    std::vector<float> selected(shift_count * stride_), explained(shift_count), totals(class_count);
    float weight_sum = 0;
    for (std::size_t tile = 0; tile < fine_.regressions.size(); ++tile) {
        for (std::size_t row = 0; row < shift_count; ++row)
            std::copy_n(similarities.get_rows(tile) + neighbourhood[row] * stride_, stride_,
                        &selected[row * stride_]);
        const std::vector<float> rows =
            regress(fine_.regressions[tile], selected.data(), shift_count, explained.data());
        const float max_explained = explained[find_max_index(explained)];
        std::vector<float> maxima(class_count, lowest_score);
        for (std::size_t row = 0; row < shift_count; ++row) {
            const float offset =
                fine_.matcher.residual_weight * (explained[row] - max_explained) -
                shift_penalty * get_l1_length(similarities.get_shifts()[neighbourhood[row]]);
            for (std::size_t index = 0; index < class_count; ++index)
                maxima[index] = std::max(maxima[index], rows[row * class_count + index] + offset);
        }
        const float weight =
            1 / (std::max(1 - max_explained, 0.0f) + config_.elastic.residual_floor);
        add_scaled(totals, weight, maxima);
        weight_sum += weight;
    }
    for (float& total : totals) total /= weight_sum;
    return totals;
}

// The fine grid's tile shifts around `shift`.
ElasticRepresentation::Neighbourhoods ElasticRepresentation::select_neighbourhood(
    Shift shift) const {
    const int limit = fine_.matcher.max_shift - fine_.matcher.max_tile_shift;
    const Shift centre{std::clamp(shift.dy, -limit, limit), std::clamp(shift.dx, -limit, limit)};
    return {list_shifts_near(fine_.shifts, centre, fine_.matcher.max_tile_shift)};
}

// The tile shifts around `first_shift`, and around the coarse shifts of the leading classes.
ElasticRepresentation::Neighbourhoods ElasticRepresentation::select_leading_neighbourhoods(
    const std::vector<float>& totals, const CoarseResult& coarse, Shift first_shift) const {
    std::vector<float> leading(std::min(totals.size(), config_.elastic.guided_class_count));
    std::partial_sort_copy(totals.begin(), totals.end(), leading.begin(), leading.end(),
                           std::greater{});
    Neighbourhoods neighbourhoods = select_neighbourhood(first_shift);
    for (std::size_t index = 0; index < totals.size(); ++index)
        if (totals[index] >= leading.back())
            neighbourhoods.push_back(select_neighbourhood(coarse.best_shifts[index])[0]);
    // A fixed order makes ties between shifts independent of the order of the classes.
    std::sort(neighbourhoods.begin(), neighbourhoods.end());
    neighbourhoods.erase(std::unique(neighbourhoods.begin(), neighbourhoods.end()),
                         neighbourhoods.end());
    return neighbourhoods;
}

// About half the squared distance to the nearest template.
float ElasticRepresentation::compute_residual(const Grid& grid,
                                              const std::vector<float>& similarities) const {
    const float nearest =
        *std::max_element(similarities.data(), similarities.data() + descriptors_.size());
    return std::max(grid.mean_squared_norm - nearest, 0.0f) + config_.elastic.residual_floor;
}

// Returns the weight that it added to `totals`.
float ElasticRepresentation::add_mirrored_scores(const DenseCellHistograms& probe,
                                                 float coarse_residual, float lighting_agreement,
                                                 std::vector<float>& totals) const {
    const ElasticConfig& elastic = config_.elastic;
    Similarities coarse(plan_, coarse_, stride_, true), fine(plan_, fine_, stride_, true);
    const std::vector<float> pooled_coarse =
        coarse.pool(coarse.extend(probe, coarse_neighbourhoods_), 0);
    const float weight = elastic.mirror_weight * lighting_agreement *
                         compute_ramp(compute_residual(coarse_, pooled_coarse) / coarse_residual, 1,
                                      elastic.max_mirror_ratio);
    if (weight == 0) return 0;
    const CoarseResult coarse_result = match_coarse(coarse);
    const Neighbourhoods rows =
        fine.extend(probe, select_neighbourhood(coarse_result.get_best_shift()));
    const std::vector<float> pooled_fine = fine.pool(rows, elastic.elastic_shift_penalty);
    const float coarse_weight = coarse_.matcher.weight * lighting_agreement;
    add_scaled(totals, weight * elastic.elastic_weight, match_elastic(pooled_fine, pooled_coarse));
    add_scaled(totals, weight * coarse_weight, coarse_result.scores);
    return weight * (elastic.elastic_weight + coarse_weight);
}

std::vector<float> ElasticRepresentation::compute_scores(const DenseCellHistograms& probe) const {
    const ElasticConfig& elastic = config_.elastic;
    Similarities coarse(plan_, coarse_, stride_, false), fine(plan_, fine_, stride_, false);
    const std::vector<float> pooled_coarse =
        coarse.pool(coarse.extend(probe, coarse_neighbourhoods_), 0);
    const float coarse_residual = compute_residual(coarse_, pooled_coarse);
    const CoarseResult coarse_result = match_coarse(coarse);

    std::vector<float> totals;
    float lighting_agreement = 0, weight_sum = 0;
    const auto search_shifts = [&](Neighbourhoods neighbourhoods) {
        const std::vector<float> pooled =
            fine.pool(fine.extend(probe, std::move(neighbourhoods)), elastic.elastic_shift_penalty);
        lighting_agreement = compute_ramp(coarse_residual / compute_residual(fine_, pooled),
                                          elastic.min_lighting_ratio, elastic.max_lighting_ratio);
        const float coarse_weight = coarse_.matcher.weight * lighting_agreement;
        totals.assign(classes_.size(), 0);
        add_scaled(totals, elastic.elastic_weight, match_elastic(pooled, pooled_coarse));
        add_scaled(totals, coarse_weight, coarse_result.scores);
        weight_sum = elastic.elastic_weight + coarse_weight;
    };

    // Without lighting agreement the coarse shift is unreliable, but then the margin is small too.
    Shift best_shift = coarse_result.get_best_shift();
    search_shifts(select_neighbourhood(best_shift));
    const float margin = compute_margin(totals) / weight_sum;
    if (margin < elastic.decisive_margin) {
        search_shifts(lighting_agreement >= elastic.min_guided_agreement
                          ? select_leading_neighbourhoods(totals, coarse_result, best_shift)
                          : fine_neighbourhoods_);
        best_shift = fine.find_best_shift(descriptors_.size(), elastic.elastic_shift_penalty);
        if (elastic.mirror_weight * lighting_agreement > 0)
            weight_sum += add_mirrored_scores(probe, coarse_residual, lighting_agreement, totals);
    }
    if (!fine_.regressions.empty() && margin < elastic.max_tile_regression_margin) {
        const Neighbourhoods rows = fine.extend(probe, select_neighbourhood(best_shift));
        add_scaled(
            totals, fine_.matcher.weight,
            match_tiles(fine, rows[0], elastic.tile_shift_penalty * (1 - lighting_agreement)));
        weight_sum += fine_.matcher.weight;
    }
    for (float& total : totals) total /= weight_sum;
    if (totals.size() > 1) set_mean(totals, 1 / static_cast<double>(gallery_class_count_));
    return totals;
}

}  // namespace quadface
