#ifdef _WIN32
#include "base/os_threads.h"

#include "base/os_win32.h"

typedef struct {
  void (*work)(void *);
  void *argument;
} job;

int cx_processor_count(void) {
  DWORD_PTR allowed, all;
  if (!GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all)) return 1;
  return __builtin_popcountll(allowed);
}

static void CALLBACK serve(PTP_CALLBACK_INSTANCE instance, void *context, PTP_WORK posted) {
  (void)instance;
  (void)posted;
  const job *given = context;
  given->work(given->argument);
}

void cx_run_with_workers(int workers, void (*work)(void *), void *argument) {
  job given = {work, argument};
  PTP_WORK posted = CreateThreadpoolWork(serve, &given, NULL);
  for (int i = 0; posted && i < workers; i++) SubmitThreadpoolWork(posted);
  work(argument);
  if (!posted) return;
  WaitForThreadpoolWorkCallbacks(posted, TRUE);
  CloseThreadpoolWork(posted);
}
#endif
