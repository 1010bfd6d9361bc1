/* All that reads the lines of a cached answer, once its checksum has passed. */
#include "fuzz.h"
#include "loader/cudnn_probe.h"
#include "loader/cudnn_support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  cx_arena arena = {0};
  const char *text = cx_copy_text(&arena, (const char *)data, size);
  cx_record record = cx_split(&arena, text, '\n');
  cx_answer_still_holds(&arena, &record);
  cx_verdict verdict = cx_verdict_from(&arena, &record);
  cx_machine machine = cx_machine_from(&arena, &record);
  EXPECT(verdict.cuda >= 0 && verdict.version.known <= CX_VERSION_FIELDS);
  EXPECT(machine.state <= CX_DRIVER_UNKNOWN && machine.driver_version >= 0);
  cx_fit fit = cx_fit_of(&arena, &machine, verdict.version, verdict.cuda, size % 2);
  EXPECT(!fit.refusal || machine.gpus.count > 0);
  cx_arena_release(&arena);
  return 0;
}
