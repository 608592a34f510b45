/* NVML and libcuda for three made-up cards: 8 GiB, 80 GiB, and one that shares the host's memory.
   NVIDIA_STUB chooses a variation: mig, mismatch, crash or hang. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A handle is a card's index, or SLICE plus a slice's. */
typedef intptr_t Handle;
enum { SLICE = 10, NOT_SUPPORTED = 3, NOT_FOUND = 6, MISMATCH = 18 };

static int is(const char* mode) {
  const char* chosen = getenv("NVIDIA_STUB");
  return chosen != NULL && strcmp(chosen, mode) == 0;
}

static int give(unsigned* out, Handle value) {
  *out = (unsigned)value;
  return 0;
}

int nvmlInit_v2(void) {
  if (is("crash")) abort();
  while (is("hang")) pause();
  return is("mismatch") ? MISMATCH : 0;
}

int nvmlDeviceGetCount_v2(unsigned* count) { return give(count, 3); }
int nvmlDeviceGetMinorNumber(Handle card, unsigned* number) { return give(number, card); }
int nvmlDeviceGetMaxMigDeviceCount(Handle card, unsigned* count) { return give(count, 7); }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Handle* card) {
  *card = index;
  return 0;
}

int nvmlDeviceGetName(Handle card, char* name, unsigned size) {
  const char* names[] = {"Stub Small", "Stub Large", "Stub Shared"};
  snprintf(name, size, "%s", card < SLICE ? names[card] : "Stub Large MIG 1g.10gb");
  return 0;
}

int nvmlDeviceGetUUID(Handle card, char* uuid, unsigned size) {
  snprintf(uuid, size, "%s-%d-c0ffee", card < SLICE ? "GPU" : "MIG", (int)card);
  return 0;
}

int nvmlDeviceGetMemoryInfo(Handle card, uint64_t* total) {
  if (card == 2) return NOT_SUPPORTED;
  *total = (uint64_t)(card == 0 ? 8 : card == 1 ? 80 : 10) << 30;
  return 0;
}

int nvmlDeviceGetPciInfo_v3(Handle card, char* info) {
  snprintf(info + 36, 32, "0000FFFF:%X:00.0", 0xE0 + (int)card);
  return 0;
}

int nvmlDeviceGetMigMode(Handle card, unsigned* mode, unsigned* pending) {
  return give(mode, is("mig") && card < 2);
}

int nvmlDeviceGetMigDeviceHandleByIndex(Handle card, unsigned index, Handle* slice) {
  *slice = SLICE + index;
  return card == 1 && (index == 0 || index == 3) ? 0 : NOT_FOUND;
}

/* CUDA's order is not the bus's: it has the large card last. */
int cuInit(unsigned flags) { return 0; }
int cuDeviceGetCount(unsigned* count) { return give(count, 3); }
int cuDeviceGet(unsigned* card, int ordinal) { return give(card, (3 - ordinal) % 3); }

int cuDeviceGetPCIBusId(char* address, int size, int card) {
  snprintf(address, size, "FFFF:%X:00.0", 0xE0 + card);
  return 0;
}
