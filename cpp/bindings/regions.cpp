#include "quadface/regions.hpp"

#include "arrays.hpp"
#include "quadface/quadtree.hpp"

namespace quadface::bindings {
namespace {

py::array make_rectangle_table(const Regions& regions) {
    py::array table =
        allocate_array(DataType::int64, {regions.rectangles().size(), Regions::table_columns});
    auto* cell = static_cast<std::int64_t*>(table.mutable_data());
    for (std::size_t region = 0; region < regions.size(); ++region)
        for (const Rectangle& box : regions[region])
            for (const std::size_t value : {region, box.top, box.left, box.bottom, box.right})
                *cell++ = static_cast<std::int64_t>(value);
    return table;
}

}  // namespace

void bind_regions(py::module_& module) {
    py::class_<Regions>(module, "Regions")
        .def(py::init([](Size shape, const Contiguous<std::int64_t>& table) {
            return Regions::from_table({shape.first, shape.second}, make_span(table));
        }))
        .def_static("grid",
                    [](Size shape, std::size_t rows, std::size_t cols) {
                        return Regions::grid({shape.first, shape.second}, rows, cols);
                    })
        .def_static("from_masks",
                    [](const py::array& masks) {
                        const BatchView batch = make_batch_view(masks);
                        return run_without_gil(
                            1, [&](const Execution&) { return Regions::from_masks(batch); });
                    })
        .def_static(
            "quadtree",
            [](const Contiguous<double>& map, double threshold, std::size_t min_size, bool merge) {
                const Shape shape{static_cast<std::size_t>(map.shape(0)),
                                  static_cast<std::size_t>(map.shape(1))};
                return run_without_gil(1, [&](const Execution&) {
                    return quadtree(make_span(map), shape, {threshold, min_size, merge});
                });
            })
        .def("__len__", &Regions::size)
        .def("shape",
             [](const Regions& regions) {
                 return Size{regions.shape().height, regions.shape().width};
             })
        .def("table", &make_rectangle_table)
        .def("mean", [](const Regions& regions, const Contiguous<double>& map) {
            const auto means =
                run_without_gil(1, [&](const Execution&) { return regions.mean(make_span(map)); });
            return copy_to_array(means);
        });
}

}  // namespace quadface::bindings
