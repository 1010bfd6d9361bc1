#include "loader/cudnn_probe.h"

#include "loader/cudnn_open.h"
#include "loader/cudnn_support.h"

static cx_status open_whole(cx_arena *arena, const char *path, const char *found_as,
                            const cx_machine *machine, cx_cudnn *cudnn) {
  cx_finder finder = cx_finder_for(arena, path, found_as);
  cx_install install;
  CX_TRY(cx_install_read(arena, path, &install));
  CX_TRY(cx_open_install(&finder, &install, cudnn));
  /* The rest starts CUDA, which can spend minutes on the PTX of a release older than the GPU. */
  cx_fit fit = cx_fit_of(arena, machine, cx_version_decode(cudnn->reported_version),
                         cx_cudnn_cudart_version(cudnn), false);
  if (fit.refusal || fit.compiles_ptx) return CX_OK;
  return cx_open_gpu_sublibs(&finder, &install, cudnn, true);
}

void cx_probe_cudnn(cx_arena *arena, const char *path, const char *found_as, const char *summary,
                    cx_record *answer) {
  cx_record lines = cx_split(arena, summary, ',');
  cx_machine machine = cx_machine_from(arena, &lines);
  cx_cudnn cudnn = {0};
  if (open_whole(arena, path, found_as, &machine, &cudnn) == CX_OK)
    cx_record_add_number(arena, answer, "cuda", cx_cudnn_cudart_version(&cudnn));
  else
    cx_record_add(arena, answer, "error", cx_message());
  if (cudnn.GetVersion)
    cx_record_add(arena, answer, "version",
                  cx_version_text(arena, cx_version_decode(cudnn.reported_version)));
}

cx_verdict cx_verdict_from(cx_arena *arena, const cx_record *answer) {
  const char *reported = cx_record_text(answer, "version");
  const char *named = cx_record_text(answer, "named");
  return (cx_verdict){.version = cx_version_parse(reported ? reported : (named ? named : "")),
                      .cuda = (int)(cx_record_number(answer, "cuda") % 1000000),
                      .sublibs = cx_record_all(arena, answer, "sublibrary"),
                      .error = cx_record_text(answer, "error"),
                      .foreign_sublib = cx_record_text(answer, "foreign-sublibrary"),
                      .unreadable = cx_record_text(answer, "unreadable") != NULL,
                      .tried = cx_record_text(answer, "finished") != NULL};
}

static cx_status read_files(cx_arena *arena, const char *path, cx_install *install,
                            cx_record *answer) {
  const char *foreign_sublib = NULL;
  cx_status status = cx_install_read(arena, path, install);
  if (status == CX_OK) status = cx_install_check_late_sublibs(arena, install, &foreign_sublib);
  if (status != CX_OK) cx_record_add(arena, answer, "error", cx_message());
  if (foreign_sublib) cx_record_add(arena, answer, "foreign-sublibrary", foreign_sublib);
  if (install->unreadable) cx_record_add(arena, answer, "unreadable", "yes");
  cx_record_add(arena, answer, "named", cx_version_text(arena, install->version));
  for (int i = 0; i < install->sublibs.count; i++) {
    cx_record_add(arena, answer, "sublibrary", install->sublibs.at[i].path);
    cx_answer_depends_on(arena, answer, install->sublibs.at[i].path);
  }
  return status;
}

static cx_record examine(cx_prober *prober, cx_question question, const char *path,
                         const char *found_as, const char *gpus) {
  cx_arena *arena = prober->arena;
  cx_record answer = {0};
  cx_install install;
  if (read_files(arena, path, &install, &answer) != CX_OK) return answer;
  if (cx_prober_ask(prober, "cudnn", path, found_as, gpus, &answer))
    cx_prober_remember(prober, question, answer);
  else if (cx_version_check_supported(arena, install.version) != CX_OK)
    cx_record_add(arena, &answer, "error", cx_message());
  return answer;
}

cx_verdict cx_verdict_of(cx_prober *prober, const cx_finder *finder, const cx_machine *machine,
                         const char *path, const char *found_as, bool retry_errors) {
  const char *gpus = cx_machine_summary(prober->arena, machine);
  cx_question question = cx_finder_question(finder, prober, path, gpus);
  cx_record answer;
  if (!cx_prober_recall(prober, question, retry_errors, &answer))
    answer = examine(prober, question, path, found_as, gpus);
  cx_verdict verdict = cx_verdict_from(prober->arena, &answer);
  verdict.question = question;
  return verdict;
}
