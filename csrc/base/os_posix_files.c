#ifndef _WIN32
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT: the C library's own switch */
#endif
#include "base/os_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/os.h"
#include "base/path.h"

struct cx_file_lock {
  int descriptor;
};

cx_file_kind cx_kind_of_file(const char *path) {
  struct stat facts;
  if (lstat(path, &facts) != 0) return CX_ABSENT;
  if (S_ISLNK(facts.st_mode) && stat(path, &facts) != 0) return CX_DANGLING_LINK;
  if (S_ISDIR(facts.st_mode)) return CX_FOLDER;
  return S_ISREG(facts.st_mode) ? CX_FILE : CX_SPECIAL_FILE;
}

uint64_t cx_file_stamp(const char *path) {
  struct stat facts;
  if (stat(path, &facts) != 0) return 0;
  const int64_t fields[] = {(int64_t)facts.st_ino, facts.st_size,        facts.st_mode,
                            facts.st_mtim.tv_sec,  facts.st_ctim.tv_sec, facts.st_mtim.tv_nsec,
                            facts.st_ctim.tv_nsec};
  uint64_t stamp = CX_HASH_START;
  for (int i = 0; i < CX_COUNT(fields); i++) stamp = cx_hash_number(stamp, (uint64_t)fields[i]);
  return stamp;
}

const char *cx_resolve(cx_arena *arena, const char *path) {
  char resolved[PATH_MAX];
  if (realpath(path, resolved)) return cx_format(arena, "%s", resolved);
  if (errno == ENOMEM) arena->failed = true;
  return path;
}

cx_strings cx_folder_names(cx_arena *arena, const char *folder, const char *needle) {
  cx_strings names = {0};
  DIR *listing = opendir(folder);
  if (!listing) {
    if (errno == ENOMEM) arena->failed = true;
    return names;
  }
  for (const struct dirent *entry; (entry = readdir(listing));) {
    const char *name = entry->d_name;
    if (strstr(name, needle) && strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
      cx_strings_add(arena, &names, cx_copy_text(arena, name, strlen(name)));
  }
  closedir(listing);
  return names;
}

/* Without blocking, since the path may be a pipe that nobody writes to. */
static int open_regular(const char *path, struct stat *facts) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (descriptor < 0 || (fstat(descriptor, facts) == 0 && S_ISREG(facts->st_mode)))
    return descriptor;
  close(descriptor);
  errno = EINVAL;
  return -1;
}

cx_status cx_file_map(const char *path, cx_buffer *file) {
  *file = (cx_buffer){0};
  struct stat facts;
  int descriptor = open_regular(path, &facts);
  if (descriptor < 0) return cx_fail(CX_FAILED, "%s", strerror(errno));
  size_t size = (size_t)facts.st_size;
  void *data = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : NULL;
  int error = errno;
  close(descriptor);
  if (data == MAP_FAILED) return cx_fail(CX_FAILED, "%s", strerror(error));
  *file = (cx_buffer){data, size};
  return CX_OK;
}

void cx_file_unmap(cx_buffer *file) {
  if (file->data) munmap((void *)file->data, file->size);
  *file = (cx_buffer){0};
}

static bool is_private(const struct stat *facts) {
  return facts->st_uid == geteuid() && !(facts->st_mode & (S_IWGRP | S_IWOTH));
}

static const char *read_up_to(cx_arena *arena, int descriptor, size_t limit, size_t *bytes) {
  char *data = cx_arena_take(arena, limit + 1);
  for (*bytes = 0; data && *bytes <= limit;) {
    ssize_t count = read(descriptor, data + *bytes, limit + 1 - *bytes);
    if (count == 0) return data;
    if (count < 0 && errno != EINTR) break;
    if (count > 0) *bytes += (size_t)count;
  }
  return NULL;
}

const char *cx_file_read(cx_arena *arena, const char *path, size_t limit, bool only_private,
                         size_t *bytes) {
  struct stat facts;
  int descriptor = open_regular(path, &facts);
  if (descriptor < 0) return NULL;
  size_t size = facts.st_size ? (size_t)facts.st_size : limit; /* files under /proc claim 0 */
  bool wanted = size <= limit && (!only_private || is_private(&facts));
  const char *data = wanted ? read_up_to(arena, descriptor, size, bytes) : NULL;
  close(descriptor);
  return data;
}

static bool write_all(int descriptor, const char *data, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    ssize_t count = write(descriptor, data + done, bytes - done);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    done += (size_t)count;
  }
  return true;
}

bool cx_file_replace(cx_arena *arena, const char *path, const void *data, size_t bytes) {
  (void)arena;
  char draft[PATH_MAX];
  if (snprintf(draft, sizeof draft, "%s.XXXXXX", path) >= (int)sizeof draft) return false;
  int descriptor = mkostemp(draft, O_CLOEXEC);
  if (descriptor < 0) return false;
  bool written = write_all(descriptor, data, bytes);
  if (close(descriptor) == 0 && written && rename(draft, path) == 0) return true;
  unlink(draft);
  return false;
}

void cx_file_remove(const char *path) {
  unlink(path);
}

static const int ending_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGPIPE,
                                     SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};

static struct {
  char path[PATH_MAX];
  bool exists;
  int descriptor;
  struct sigaction before[CX_COUNT(ending_signals)];
} pending;

static void remove_and_end(int number) {
  unlink(pending.path);
  sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
  (void)raise(number);
}

static void catch_signals(void) {
  for (int i = 0; i < CX_COUNT(ending_signals); i++) {
    sigaction(ending_signals[i], NULL, &pending.before[i]);
    if (pending.before[i].sa_handler != SIG_IGN)
      sigaction(ending_signals[i], &(struct sigaction){.sa_handler = remove_and_end}, NULL);
  }
}

static void restore_signals(void) {
  for (int i = 0; i < CX_COUNT(ending_signals); i++)
    sigaction(ending_signals[i], &pending.before[i], NULL);
}

static cx_status system_failure(void) {
  return cx_fail(CX_FAILED, "%s", strerror(errno));
}

cx_status cx_temporary_create(const char *path, const char **temporary) {
  cx_temporary_discard();
  int folder = (int)(cx_path_name(path) - path);
  if (snprintf(pending.path, PATH_MAX, "%.*s.cudnnx-XXXXXX", folder, path) >= PATH_MAX)
    return cx_fail(CX_FAILED, "%s", strerror(ENAMETOOLONG));
  catch_signals();
  pending.descriptor = mkostemp(pending.path, O_CLOEXEC);
  pending.exists = pending.descriptor >= 0;
  *temporary = pending.path;
  if (pending.exists) return CX_OK;
  cx_status status = system_failure();
  restore_signals();
  return status;
}

/* Where a step is refused, as on FAT, the file stays as private as it was made. */
static void copy_permissions(const char *like, int descriptor) {
  static const char acl_name[] = "system.posix_acl_access";
  struct stat facts;
  if (stat(like, &facts) != 0) return;
  mode_t mode = facts.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO);
  /* Another group must not get this group's rights. */
  if (fchown(descriptor, facts.st_uid, facts.st_gid) != 0 &&
      fchown(descriptor, (uid_t)-1, facts.st_gid) != 0)
    mode = (mode & ~(mode_t)S_IRWXG) | (mode & S_IRWXO) << 3;
  char acl[4096];
  ssize_t bytes = getxattr(like, acl_name, acl, sizeof acl);
  if (bytes <= 0) fremovexattr(descriptor, acl_name); /* the folder's default */
  if (bytes <= 0 || fsetxattr(descriptor, acl_name, acl, (size_t)bytes, 0) == 0)
    fchmod(descriptor, mode);
}

static void forget_temporary(void) {
  close(pending.descriptor);
  restore_signals();
  pending.exists = false;
}

cx_status cx_temporary_commit(const char *path, const char *like) {
  if (!pending.exists) return cx_fail(CX_BAD_INPUT, "there is no temporary file");
  copy_permissions(like, pending.descriptor);
  if (fsync(pending.descriptor) != 0 || rename(pending.path, path) != 0) return system_failure();
  forget_temporary();
  return CX_OK;
}

void cx_temporary_discard(void) {
  if (!pending.exists) return;
  unlink(pending.path);
  forget_temporary();
}

bool cx_folder_create_private(const char *path) {
  return mkdir(path, S_IRWXU) == 0 || errno == EEXIST;
}

bool cx_folder_is_private(const char *path) {
  struct stat facts;
  return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode) && is_private(&facts);
}

bool cx_folder_is_protected(const char *path) {
  return access(path, W_OK) != 0 && errno == EACCES;
}

cx_file_lock *cx_file_lock_within(cx_arena *arena, const char *path, double seconds) {
  enum { RETRY_MILLISECONDS = 2 };
  cx_file_lock *lock = cx_arena_take(arena, sizeof *lock);
  if (!lock) return NULL;
  lock->descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR);
  if (lock->descriptor < 0) return NULL;
  double deadline = cx_seconds() + seconds;
  while (flock(lock->descriptor, LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK || cx_seconds() > deadline) {
      close(lock->descriptor);
      return NULL;
    }
    poll(NULL, 0, RETRY_MILLISECONDS);
  }
  return lock;
}

void cx_file_unlock(cx_file_lock *lock) {
  if (!lock) return;
  flock(lock->descriptor, LOCK_UN); /* a forked child may share the descriptor */
  close(lock->descriptor);
}
#endif
