/* Makes lanes that have parted meet again. An instruction ranks above all that lead to it, loops
 * aside, and the lowest rank runs first. The order of the text would not do: the compiler puts rare
 * paths after the place where they rejoin. */
#include "program.h"

#include <stdlib.h>

typedef struct {
  int next_edge;     /* the first that the search has not followed */
  int entered, left; /* when the search did so, or 0 */
  int waits_for;     /* edges into it from unranked instructions */
} node;

/* The instruction at the end of an edge, or -1 after the last edge. */
static int successor(const ptx_program *program, int at, int edge) {
  const ptx_instruction *instruction = &program->code[at];
  int opcode = instruction->opcode;
  int jumps = opcode == OP_BRANCH_TABLE ? instruction->length : opcode == OP_BRANCH;
  if (edge < jumps)
    return opcode == OP_BRANCH ? instruction->target
                               : program->branch_tables[instruction->target + edge];
  bool leaves = jumps || opcode == OP_RETURN || opcode == OP_EXIT || opcode == OP_TRAP;
  return edge == jumps && (!leaves || instruction->guard) ? at + 1 : -1;
}

/* Depth first. An edge to an instruction that the search is still within closes a loop. */
static void search(const ptx_program *program, int first, node *nodes, int *stack) {
  int depth = 0, time = 0;
  stack[depth++] = first;
  nodes[first].entered = ++time;
  while (depth) {
    int at = stack[depth - 1], to = successor(program, at, nodes[at].next_edge++);
    if (to < 0) {
      nodes[stack[--depth]].left = ++time;
      continue;
    }
    if (!nodes[to].entered || nodes[to].left) nodes[to].waits_for++;
    if (nodes[to].entered) continue;
    nodes[to].entered = ++time;
    stack[depth++] = to;
  }
}

void ptx_rank(ptx_program *program, int first, int end, int rank) {
  node *nodes = sim_alloc((size_t)end, sizeof *nodes);
  int *ready = sim_alloc((size_t)end, sizeof *ready), count = 0;
  search(program, first, nodes, ready);
  ready[count++] = first;
  while (count) {
    int earliest = 0;
    for (int i = 1; i < count; i++)
      if (ready[i] < ready[earliest]) earliest = i;
    int at = ready[earliest];
    ready[earliest] = ready[--count];
    program->code[at].rank = rank++;
    for (int edge = 0, to; (to = successor(program, at, edge)) >= 0; edge++)
      if (nodes[to].left < nodes[at].left && --nodes[to].waits_for == 0) ready[count++] = to;
  }
  free(ready);
  free(nodes);
}
