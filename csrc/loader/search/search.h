/* Finds the files of any of NVIDIA's libraries, and the libraries that one of them depends on. */
#ifndef CX_LOADER_SEARCH_SEARCH_H
#define CX_LOADER_SEARCH_SEARCH_H

#include "base/arena.h"
#include "base/os.h"
#include "loader/search/binary.h"
#include "loader/search/places.h"
#include "loader/search/probe.h"
#include "loader/search/version.h"

enum { CX_MAX_FOUND = 1000 };

typedef struct {
  const char *path;    /* resolved */
  cx_strings found_as; /* every path that led to it */
  const char *source;  /* the variable or the kind of install */
  cx_group group;
} cx_found;

/* Ready once `arena` and `stem` are set. Each call adds the files that it has not met before. */
typedef struct {
  cx_arena *arena;
  const char *stem; /* "cudnn", for libcudnn.so.9 and cudnn64_9.dll */
  cx_places places; /* all that were looked in, or skipped */
  struct {
    cx_found **at;
    int count;
  } files;
  bool cut_short; /* there were more than CX_MAX_FOUND */
} cx_search;

void cx_search_add(cx_search *search, const char *file, const char *source, cx_group group);
void cx_search_folder(cx_search *search, const char *folder, const char *source, cx_group group);
void cx_search_group(cx_search *search, cx_group group);
/* The file that a variable names, or those below the folder that it names. It must be set. */
void cx_search_named(cx_search *search, const char *variable);

/* Finds the dependencies of one library by name. */
typedef struct {
  cx_arena *arena;
  cx_strings near; /* the folders that were installed with it, and its RUNPATH */
} cx_finder;

/* `found_as` is the path by which the library was met, before links were resolved. */
cx_finder cx_finder_for(cx_arena *arena, const char *path, const char *found_as);
/* The probe's answer about that library holds while it and the folders near it are unchanged. */
cx_question cx_finder_question(const cx_finder *finder, const cx_prober *prober, const char *path,
                               const char *detail);
const char *cx_finder_locate_near(const cx_finder *finder, const char *name);
/* The file already in the process, else the nearest that this process could load, else NULL. */
const char *cx_finder_locate(const cx_finder *finder, const char *name);

/* The system loader gets the first try. It cannot know the folders of a wheel's neighbours. */
cx_status cx_finder_open(const cx_finder *finder, const char *path, const cx_strings *needed,
                         cx_library **library);

/* One row of a list of functions: the first release that has it, and its place in our struct. */
typedef struct {
  const char *name;
  int first;
  size_t offset;
} cx_symbol;

/* Fills `table`. Returns the first function that this release should have and lacks, or NULL. */
const char *cx_bind(cx_library *library, const cx_symbol *symbols, int count, int release,
                    void *table);

#endif
