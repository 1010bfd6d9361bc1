/* CUDNNX_VERSION, and the versions in file names. */
#include <string.h>

#include "fuzz.h"
#include "loader/search/version.h"

static void check_rules(cx_arena *arena, const cx_version_rules *rules) {
  EXPECT(rules->count >= 1 && rules->count <= CX_MAX_VERSION_RULES);
  for (int i = 0; i < rules->count; i++) {
    cx_version version = rules->at[i].version;
    EXPECT(version.known >= 1 && version.known <= CX_VERSION_FIELDS);
    EXPECT(rules->at[i].lower || rules->at[i].equal || rules->at[i].higher);
    EXPECT(rules->at[i].equal || !cx_version_rules_allow(rules, version));
    cx_version_rules again;
    EXPECT(cx_version_rules_parse(cx_version_text(arena, version), &again));
    EXPECT(again.at[0].version.known == version.known && cx_version_rules_allow(&again, version));
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  cx_arena arena = {0};
  const char *text = cx_copy_text(&arena, (const char *)data, size);
  cx_version_rules rules;
  if (cx_version_rules_parse(text, &rules)) check_rules(&arena, &rules);
  cx_file_name name = cx_file_name_parse(&arena, "cudnn", text);
  EXPECT((name.role == CX_SUBLIB_FILE) == (name.sublib[0] != '\0'));
  EXPECT(name.role == CX_OTHER_FILE || (strstr(text, "cudnn") && !strchr(text, '/')));
  cx_arena_release(&arena);
  return 0;
}
