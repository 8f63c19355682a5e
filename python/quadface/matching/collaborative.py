"""Collaborative representation classification (CRC) on multi-scale LBP descriptors."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

from .. import _core
from ..descriptors.multiscale_lbp import MultiScaleLbpExtractor, build_native_extractor
from ..support.arguments import Array
from ..support.native_parameters import flatten_spec
from ..support.specs import ComponentSpec, UnsupportedSpecError


class MatcherConfig(NamedTuple):
    """One CRC matcher on one cell grid."""

    grid_index: int
    max_shift: int
    max_tile_shift: int
    ridge: float
    residual_weight: float
    weight: float


class ElasticConfig(NamedTuple):
    """The parameters that version 2 adds; collaborative_matcher.hpp defines each."""

    max_full_size: int = 1024
    max_tile_regression_size: int = 512
    elastic_weight: float = 1.0
    elastic_coarse_fraction: float = 0.15
    elastic_shift_penalty: float = 0.002
    tile_shift_penalty: float = 0.03
    residual_floor: float = 0.02
    min_lighting_ratio: float = 0.3
    max_lighting_ratio: float = 0.46
    mirror_weight: float = 0.7
    max_mirror_ratio: float = 1.3
    decisive_margin: float = 0.05
    max_tile_regression_margin: float = 0.1
    min_guided_agreement: float = 0.5
    guided_class_count: int = 4


_DEFAULT_ELASTIC_CONFIG = ElasticConfig()


@dataclass(frozen=True)
class CollaborativeConfig:
    """The parameters of the matcher: version 1 if `elastic` is None, otherwise version 2."""

    matcher_configs: tuple[MatcherConfig, ...] = (
        MatcherConfig(1, 3, 1, 0.004, 2.0, 0.8),
        MatcherConfig(2, 2, 0, 0.004, 1.5, 0.7),
    )
    shortlist_size: int = 128
    max_l1_shift: int = 5
    class_size_exponent: float = -0.75
    shortlist_max_l1_shift: int = 2
    shortlist_class_fraction: float = 0.5
    elastic: ElasticConfig | None = _DEFAULT_ELASTIC_CONFIG

    def restrict_to_size(self, template_count: int) -> Self:
        """Return a config that scores smaller galleries as this one scores `template_count`.

        Version 2 changes its method with the size of the gallery, and its scores change with it.
        """
        if self.elastic is None:
            return self
        if template_count > self.elastic.max_full_size:
            return replace(self, elastic=self.elastic._replace(max_full_size=self.shortlist_size))
        if template_count > self.elastic.max_tile_regression_size:
            return replace(self, elastic=self.elastic._replace(max_tile_regression_size=0))
        return self

    def disable_early_stops(self) -> Self:
        """Return a config whose scores have no jumps at the margins that stop the search."""
        if self.elastic is None:
            return self
        elastic = self.elastic._replace(
            decisive_margin=1e9, min_guided_agreement=2, max_tile_regression_margin=1e9
        )
        return replace(self, elastic=elastic)

    @property
    def spec(self) -> ComponentSpec:
        parameters = {field.name: getattr(self, field.name) for field in fields(self)}
        matchers = [config._asdict() for config in parameters.pop("matcher_configs")]
        if (elastic := parameters.pop("elastic")) is not None:
            parameters["elastic"] = elastic._asdict()
        version = 1 if elastic is None else 2
        return ComponentSpec("collaborative", version, {"matchers": matchers, **parameters})

    @classmethod
    def from_spec(cls, spec: ComponentSpec) -> Self:
        parameters = dict(spec.parameters)
        try:
            matchers = tuple(MatcherConfig(**matcher) for matcher in parameters.pop("matchers"))
            elastic = ElasticConfig(**parameters.pop("elastic")) if spec.version == 2 else None
            config = cls(matchers, **parameters, elastic=elastic)
        except (KeyError, TypeError) as error:
            raise UnsupportedSpecError(spec) from error
        if config.spec != spec:
            raise UnsupportedSpecError(spec)
        return config


class CollaborativeMatcher:
    """Scores crops against one immutable set of templates."""

    def __init__(
        self,
        extractor: MultiScaleLbpExtractor,
        config: CollaborativeConfig,
        chunks: Sequence[Array],
        class_indices: Array,
    ) -> None:
        self._native = _core.CollaborativeMatcher(
            build_native_extractor(extractor),
            flatten_spec(config.spec),
            chunks,
            class_indices,
            int(class_indices.max(initial=-1)) + 1,
        )

    def identify(self, crops: Array, top: int, thread_count: int = 1) -> tuple[Array, Array]:
        """Return the `top` class indices of each crop, best first, and their scores."""
        return self._native.identify(crops, top, thread_count)

    def identify_descriptors(
        self, descriptors: Array, top: int, thread_count: int = 1
    ) -> tuple[Array, Array]:
        """Approximate `identify` from descriptors, which allow only shifts by entire cells."""
        return self._native.identify_descriptors(descriptors, top, thread_count)

    def verify(self, crops: Array, claims: Array, thread_count: int = 1) -> Array:
        """Return a score for each claimed class index; each crop has equally many claims."""
        return self._native.verify(crops, claims, thread_count)
