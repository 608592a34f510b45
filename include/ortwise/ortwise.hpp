#pragma once

#include <ortwise/doctor.hpp>
#include <ortwise/error.hpp>
#include <ortwise/log.hpp>
#include <ortwise/provider_options.hpp>
#include <ortwise/session.hpp>
#include <ortwise/tune.hpp>
#include <ortwise/vocoder.hpp>
