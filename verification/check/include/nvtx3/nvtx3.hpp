// NVTX's C++ interface, as types that take any arguments and do nothing.
#pragma once

#include "nvToolsExt.h"

#define NVTX3_FUNC_RANGE()
#define NVTX3_FUNC_RANGE_IN(domain)
#define NVTX3_FUNC_RANGE_IF(condition)
#define NVTX3_FUNC_RANGE_IF_IN(domain, condition)

namespace nvtx3 {

struct ignored {
    struct global;
    template <class... Arguments> constexpr ignored(const Arguments&...) {}
    template <class Name> static const ignored& get() { static const ignored one; return one; }
};

using domain = ignored;
using scoped_range = ignored;
using unique_range = ignored;
using range_handle = ignored;
using event_attributes = ignored;
using message = ignored;
using payload = ignored;
using category = ignored;
using named_category = ignored;
using registered_string = ignored;
using color = ignored;
using rgb = ignored;
using argb = ignored;
template <class Domain = ignored> using scoped_range_in = ignored;
template <class Domain = ignored> using unique_range_in = ignored;
template <class Domain = ignored> using named_category_in = ignored;
template <class Domain = ignored> using registered_string_in = ignored;

template <class... Arguments> void mark(const Arguments&...) {}
template <class Domain, class... Arguments> void mark_in(const Arguments&...) {}
template <class... Arguments> range_handle start_range(const Arguments&...) { return {}; }
template <class Domain, class... Arguments> range_handle start_range_in(const Arguments&...) { return {}; }
inline void end_range(range_handle) {}
template <class Domain> void end_range_in(range_handle) {}

}  // namespace nvtx3
