/* A cached answer: its seal, and all that reads its lines once the seal has passed. */
#include <string.h>

#include "fuzz.h"
#include "loader/cudnn_probe.h"
#include "loader/cudnn_support.h"

enum { KEY = 1 };

static void check_seal(cx_arena *arena, const cx_record *record, size_t place) {
  char *sealed = (char *)cx_record_seal(arena, record, KEY);
  cx_record opened;
  EXPECT(cx_record_unseal(arena, sealed, KEY, &opened) && opened.count == record->count);
  for (int i = 0; i < opened.count; i++) EXPECT(strcmp(opened.at[i], record->at[i]) == 0);
  EXPECT(!cx_record_unseal(arena, sealed, KEY + 1, &opened));
  sealed[place % strlen(sealed)] ^= 1;
  EXPECT(!cx_record_unseal(arena, sealed, KEY, &opened));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  cx_arena arena = {0};
  const char *text = cx_copy_text(&arena, (const char *)data, size);
  cx_record record;
  cx_record_unseal(&arena, text, KEY, &record);
  record = cx_split(&arena, text, '\n');
  check_seal(&arena, &record, size * 31);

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
