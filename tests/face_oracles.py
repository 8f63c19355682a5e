"""Naive float64 reference implementations of multi-scale LBP and the collaborative matcher."""

import itertools

import numpy as np
from scipy import ndimage

import oracles


def build_resampling_matrix(input_length, output_length, margin_fraction):
    """Return the weights of area averaging, over at least one pixel, with repeated edges."""
    step = input_length * (1 + 2 * margin_fraction) / output_length
    width, matrix = max(step, 1), np.zeros((output_length, input_length))
    for index, row in enumerate(matrix):
        start = (index + 0.5) * step - margin_fraction * input_length - width / 2
        for pixel in range(int(np.floor(start)), int(np.ceil(start + width))):
            overlap = min(pixel + 1, start + width) - max(pixel, start)
            row[min(max(pixel, 0), input_length - 1)] += overlap / width
    return matrix


def generate_dither(side):
    state, values = 1, []
    for _ in range(side * side):
        state = state * 48271 % (2**31 - 1)  # std::minstd_rand
        values.append(state % 1024 / 1024)
    taps = np.outer([1, 2, 1], [1, 2, 1]) / 16
    return ndimage.convolve(np.reshape(values, (side, side)), taps, mode="nearest")


def compute_code_images(extractor, image):
    """Return the u2 codes of each channel, shape (channels, side, side), margins included."""
    side = (extractor.face_units + 2 * extractor.margin_units) * extractor.unit_pixels
    vertical, horizontal = (
        build_resampling_matrix(length, side, extractor.margin_units / extractor.face_units)
        for length in image.shape
    )
    levels = vertical @ image @ horizontal.T + generate_dither(side)
    logarithm = 24000 * np.log2(levels + extractor.black_level)
    inner, outer = (
        ndimage.gaussian_filter(logarithm, sigma, mode="nearest", radius=int(np.ceil(3 * sigma)))
        for sigma in (extractor.inner_sigma, extractor.outer_sigma)
    )
    u2_table = np.array([oracles.compute_uniform_code(pattern, 8, "u2") for pattern in range(256)])
    code_images = []
    for channel in extractor.channels:
        source = inner - outer + 32768 if channel.band_pass else 250 * levels
        smoothed = ndimage.uniform_filter(source, channel.smoothing, mode="nearest")
        pixels = np.floor(np.clip(smoothed, 0, 65535) + 0.5)
        code_images.append(
            u2_table[oracles.compute_codes(pixels, 8, channel.radius, "square", "none")]
        )
    return np.array(code_images)


def compute_tiles(extractor, code_images, grid, shift=(0, 0)):
    """Return one grid's descriptor at `shift` (dy, dx), shape (tiles, bytes per tile)."""
    starts = np.arange(0, extractor.face_units - grid.cell_size + 1, grid.stride)
    tile_starts = np.split(starts + extractor.margin_units, grid.tiles_per_side)
    side, counts = grid.cell_size * extractor.unit_pixels, []
    for rows, columns in itertools.product(tile_starts, repeat=2):
        for row, column in itertools.product(rows + shift[0], columns + shift[1]):
            top, left = row * extractor.unit_pixels, column * extractor.unit_pixels
            for codes in code_images[: grid.channel_count, top : top + side, left : left + side]:
                counts.append(np.bincount(codes.ravel(), minlength=64))
    values = np.sqrt(np.minimum(counts, 255)) / side * extractor.quantization_scale
    return np.floor(values + 0.5).reshape(grid.tiles_per_side**2, -1)


def compute_descriptor(extractor, code_images, shift=(0, 0)):
    return np.concatenate(
        [compute_tiles(extractor, code_images, grid, shift).ravel() for grid in extractor.grids]
    )


def enumerate_shifts(max_shift, max_l1_shift):
    shifts = np.array(list(itertools.product(range(-max_shift, max_shift + 1), repeat=2)))
    return shifts[abs(shifts).sum(axis=1) <= max_l1_shift]


def compute_class_size_weights(gram, class_indices, exponent):
    distances = gram.diagonal()[:, None] + gram.diagonal() - 2 * gram
    between = distances[class_indices[:, None] != class_indices].mean()
    weights = []
    for class_index in np.unique(class_indices):
        mask = class_indices == class_index
        count = mask.sum()
        within = distances[mask][:, mask].sum() / max(count * (count - 1), 1)
        correlation = np.clip(1 - within / between, 0, 1)
        weights.append((count / (1 + (count - 1) * correlation)) ** exponent)
    return np.array(weights)


def select_shortlist(extractor, config, descriptors, class_indices, code_images):
    """Return the indices of the templates that the probe is regressed on."""
    grid = extractor.grids[0]
    shifted = [
        compute_tiles(extractor, code_images, grid, shift)[0]
        for shift in enumerate_shifts(extractor.margin_units, config.shortlist_max_l1_shift)
    ]
    order = np.argsort(-(shifted @ descriptors[:, : grid.size].T).max(axis=0))
    class_best = order[np.sort(np.unique(class_indices[order], return_index=True)[1])]
    reserved = class_best[: int(config.shortlist_size * config.shortlist_class_fraction)]
    return list(dict.fromkeys([*reserved, *order]))[: config.shortlist_size]


class GridRegression:
    """One matcher's tile similarities and Gram matrices, for distinct descriptors."""

    def __init__(self, extractor, config, matcher, descriptors, class_indices, code_images):
        self.config, self.matcher, self.class_indices = config, matcher, class_indices
        grid = extractor.grids[matcher.grid_index]
        self.shifts = enumerate_shifts(matcher.max_shift, config.max_l1_shift)
        self.shift_lengths = abs(self.shifts).sum(axis=1)
        self.centres = self.shifts[
            abs(self.shifts).max(axis=1) <= matcher.max_shift - matcher.max_tile_shift
        ]
        probe = np.array([compute_tiles(extractor, code_images, grid, s) for s in self.shifts])
        grid_ends = np.cumsum([grid.size for grid in extractor.grids])
        templates = np.split(descriptors, grid_ends, axis=1)[matcher.grid_index]
        norm = extractor.quantization_scale * np.sqrt(probe.shape[2] / 64)
        vectors = templates.reshape(len(descriptors), *probe.shape[1:]).swapaxes(0, 1) / norm
        self.grams = vectors @ vectors.mT
        self.similarities = vectors @ probe.transpose(1, 2, 0) / norm  # (tiles, templates, shifts)

    def select_centre(self, shift):
        """Search only the tile shifts around `shift`."""
        limit = self.matcher.max_shift - self.matcher.max_tile_shift
        self.centres = [shift.clip(-limit, limit)]

    def find_best_centre(self):
        return self.centres[self.compute_tile_scores().max(axis=1).argmax()]

    def regress(self, gram, similarities):
        """Return class scores and residuals for each column of `similarities`."""
        membership = np.unique(self.class_indices)[:, None] == self.class_indices
        coefficients = np.linalg.solve(gram + self.matcher.ridge * np.eye(len(gram)), similarities)
        weights = compute_class_size_weights(
            gram, self.class_indices, self.config.class_size_exponent
        )
        residuals = 1 - (similarities * coefficients).sum(axis=0)
        return (weights[:, None] * membership) @ coefficients, residuals

    def get_window(self, centre):
        return abs(self.shifts - centre).max(axis=1) <= self.matcher.max_tile_shift

    def get_searched_mask(self):
        return np.any([self.get_window(centre) for centre in self.centres], axis=0)

    def pool_shifts(self, values, tile_weights=None):
        """Reduce (tiles, n, shifts) to (centres, n)."""
        return np.array(
            [
                np.average(values[..., self.get_window(centre)].max(axis=2), 0, tile_weights)
                for centre in self.centres
            ]
        )

    def compute_tile_scores(self, shift_penalty=0, residual_floor=None):
        """Return the class scores at each global shift."""
        searched = self.get_searched_mask()
        scores, min_residuals = [], []
        for gram, similarities in zip(self.grams, self.similarities, strict=True):
            sums, residuals = self.regress(gram, similarities)
            min_residuals.append(residuals[searched].min())
            scores.append(sums - self.matcher.residual_weight * (residuals - min_residuals[-1]))
        weights = residual_floor and 1 / (np.maximum(min_residuals, 0) + residual_floor)
        return self.pool_shifts(np.array(scores) - shift_penalty * self.shift_lengths, weights)

    def pool_similarities(self, shift_penalty=0):
        return self.pool_shifts(self.similarities - shift_penalty * self.shift_lengths).max(axis=0)

    def compute_residual(self, shift_penalty=0):
        squared_norm = self.grams.diagonal(axis1=1, axis2=2).mean()
        nearest = self.pool_similarities(shift_penalty).max()
        return max(squared_norm - nearest, 0) + self.config.elastic.residual_floor


def mirror_code_images(code_images):
    u2_table = np.array([oracles.compute_uniform_code(pattern, 8, "u2") for pattern in range(256)])
    mirrored_codes = np.zeros(59, int)
    for pattern in range(256):
        mirrored = sum((pattern >> bit & 1) << (4 - bit) % 8 for bit in range(8))
        mirrored_codes[u2_table[pattern]] = u2_table[mirrored]
    return mirrored_codes[code_images[..., ::-1]]


def compute_scores(extractor, config, descriptors, class_indices, code_images, class_count):
    """Return a score for each of np.unique(class_indices), from distinct descriptors."""
    direct, mirrored = (
        [
            GridRegression(extractor, config, matcher, descriptors, class_indices, codes)
            for matcher in config.matcher_configs
        ]
        for codes in (code_images, mirror_code_images(code_images))
    )
    if config.elastic is None:
        return sum(grid.matcher.weight * grid.compute_tile_scores().max(axis=0) for grid in direct)
    scores = compute_elastic_scores(config.elastic, direct, mirrored)
    return scores - scores.mean() + 1 / class_count


def compute_elastic_scores(elastic, direct, mirrored):
    def list_terms(fine, coarse, agreement):
        """Return (scores, weight) of the elastic and the coarse regression."""
        fractions = np.array([1 - elastic.elastic_coarse_fraction, elastic.elastic_coarse_fraction])
        gram = np.average([fine.grams.mean(axis=0), coarse.grams[0]], 0, fractions)
        pooled = [fine.pool_similarities(elastic.elastic_shift_penalty), coarse.pool_similarities()]
        return [
            (fine.regress(gram, fractions @ pooled)[0], elastic.elastic_weight),
            (coarse.compute_tile_scores().max(axis=0), coarse.matcher.weight * agreement),
        ]

    def compute_agreement():
        ratio = coarse.compute_residual() / fine.compute_residual(elastic.elastic_shift_penalty)
        return np.interp(ratio, [elastic.min_lighting_ratio, elastic.max_lighting_ratio], [1, 0])

    def average_terms(terms):
        return sum(scores * weight for scores, weight in terms) / sum(term[1] for term in terms)

    fine, coarse = direct
    for grid in (coarse, mirrored[1]):
        grid.centres = grid.centres[grid.centres.sum(axis=1) % 2 == 0]
    all_centres = fine.centres
    fine.select_centre(coarse.find_best_centre())
    terms = list_terms(fine, coarse, compute_agreement())
    margin = np.diff(np.sort(average_terms(terms)))[-1]
    if margin < elastic.decisive_margin:
        if compute_agreement() < elastic.min_guided_agreement:
            fine.centres = all_centres
        else:
            leaders = np.argsort(-average_terms(terms))[: elastic.guided_class_count]
            shifts = coarse.centres[coarse.compute_tile_scores().argmax(axis=0)[leaders]]
            fine.centres += list(shifts.clip(all_centres.min(), all_centres.max()))
        mirrored[0].select_centre(mirrored[1].find_best_centre())
        ratio = mirrored[1].compute_residual() / coarse.compute_residual()
        mirror_weight = np.interp(ratio, [1, elastic.max_mirror_ratio], [elastic.mirror_weight, 0])
        agreement = compute_agreement()
        terms = list_terms(fine, coarse, agreement) + [
            (scores, weight * mirror_weight * agreement)
            for scores, weight in list_terms(*mirrored, agreement)
        ]
    is_small = len(fine.class_indices) <= elastic.max_tile_regression_size
    if is_small and margin < elastic.max_tile_regression_margin:
        penalty = elastic.tile_shift_penalty * (1 - compute_agreement())
        if margin < elastic.decisive_margin:
            nearest = fine.similarities.mean(axis=0).max(axis=0)
            nearest -= elastic.elastic_shift_penalty * fine.shift_lengths
            nearest[~fine.get_searched_mask()] = -np.inf
            fine.select_centre(fine.shifts[nearest.argmax()])
        tile_scores = fine.compute_tile_scores(penalty, elastic.residual_floor).max(axis=0)
        terms.append((tile_scores, fine.matcher.weight))
    return average_terms(terms)
