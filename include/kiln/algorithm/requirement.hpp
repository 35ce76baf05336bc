#pragma once

#include <kiln/array/requirement.hpp>
