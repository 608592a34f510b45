#ifdef _WIN32

#include <dxgi.h>

#include "machine/hardware/drivers.hpp"
#include "machine/hardware/drivers/symbol.hpp"

namespace ortwise::hardware {

DriverAnswer call_dxgi(const os::Path& library) {
  const os::Library dxgi(library);
  auto* create = function_in<decltype(CreateDXGIFactory1)>(dxgi, "CreateDXGIFactory1");
  IDXGIFactory1* factory = nullptr;
  if (FAILED(create(__uuidof(IDXGIFactory1), reinterpret_cast<void**>(&factory)))) {
    return {.problem = "DXGI does not start"};
  }
  DriverAnswer answer;
  IDXGIAdapter1* adapter = nullptr;
  for (UINT i = 0; SUCCEEDED(factory->EnumAdapters1(i, &adapter)); ++i) {
    DXGI_ADAPTER_DESC1 about{};
    // One that will not say what it is keeps its place, since DirectML counts it.
    const bool described = SUCCEEDED(adapter->GetDesc1(&about));
    adapter->Release();
    const std::u8string name = os::Path(about.Description).u8string();
    answer.adapters.push_back(
        {.name = {name.begin(), name.end()},
         .vendor_id = about.VendorId,
         .memory_bytes = about.DedicatedVideoMemory,
         .software = !described || (about.Flags & DXGI_ADAPTER_FLAG_SOFTWARE) != 0});
  }
  factory->Release();
  return answer;
}

}  // namespace ortwise::hardware

#endif
