/* Every row of reduce_rows.h. The order of the arithmetic depends only on the operands' sizes,
 * strides and alignment. */
#include "kernels/reduce.cuh"
#include "kernels/reduce.h"

template <int ROW> struct row_of;
#define CX_REDUCTION(name, types, inputs, rule, term_expression, finish_expression)                \
  template <> struct row_of<CX_REDUCE_##name> {                                                    \
    enum { INPUTS = inputs, RULE = CX_RULE_##rule };                                               \
    template <class T> static T term(T x, T y, T z, T p, T q) {                                    \
      return term_expression;                                                                      \
    }                                                                                              \
    template <class T> static T finish(T total, T count, T p, T q) {                               \
      return finish_expression;                                                                    \
    }                                                                                              \
  };
#include "kernels/reduce_rows.h"

template <int TYPE> struct accumulator_of {
  typedef int64_t type;
  static type highest() {
    return 0x7fffffffffffffffll;
  }
  static type lowest() {
    return -highest() - 1;
  }
};
template <> struct accumulator_of<CX_FLOAT> {
  typedef float type;
  static type highest() {
    return __int_as_float(0x7f800000);
  }
  static type lowest() {
    return -highest();
  }
};
template <> struct accumulator_of<CX_HALF> : accumulator_of<CX_FLOAT> {};
template <> struct accumulator_of<CX_DOUBLE> : accumulator_of<CX_FLOAT> { typedef double type; };

/* What some terms come to, under each rule. */
template <int TYPE, int RULE, int INDEXED, class Index> struct state_of {
  typedef accumulator_of<TYPE> limits;
  typedef typename limits::type T;
  T total;
  static state_of none() {
    return {RULE == CX_RULE_MIN   ? (T)limits::highest()
            : RULE == CX_RULE_MAX ? (T)limits::lowest()
                                  : (T)(RULE == CX_RULE_PRODUCT)};
  }
  static state_of one(T term, Index) {
    return {term};
  }
  static bool beats(T a, T b) {
    return RULE == CX_RULE_MIN ? !(a >= b) : !(a <= b);
  }
  void add(const state_of &other) {
    if (RULE == CX_RULE_SUM)
      total += other.total;
    else if (RULE == CX_RULE_PRODUCT)
      total *= other.total;
    else if (total == total && beats(other.total, total))
      total = other.total;
  }
  Index position() const {
    return 0;
  }
};

template <int TYPE, int RULE, class Index> struct state_of<TYPE, RULE, 1, Index> {
  typedef state_of<TYPE, RULE, 0, Index> plain;
  typedef typename plain::T T;
  T total;
  Index at;
  static state_of none() {
    return {plain::none().total, ~(Index)0};
  }
  static state_of one(T term, Index at) {
    return {term, at};
  }
  void add(const state_of &other) {
    bool tied = total == other.total || (total != total && other.total != other.total);
    if (tied ? other.at < at : total == total && plain::beats(other.total, total)) *this = other;
  }
  Index position() const {
    return at;
  }
};

template <int TYPE, class Index> struct state_of<TYPE, CX_RULE_SPREAD, 0, Index> {
  typedef typename accumulator_of<TYPE>::type T;
  T total, mean, count;
  static state_of none() {
    return {0, 0, 0};
  }
  static state_of one(T term, Index) {
    return {0, term, 1};
  }
  void add(const state_of &other) {
    T both = count + other.count, gap = other.mean - mean;
    T weight = other.count / (both > 0 ? both : 1);
    total += other.total + gap * (gap * (count * weight));
    mean += gap * weight;
    count = both;
  }
  Index position() const {
    return 0;
  }
};

/* Adds to the first OPERANDS offsets those of element n of dimensions `first` to `last`. */
template <int OPERANDS, class Index>
inline void locate(const cx_reduce_shape &shape, int first, int last, Index n, Index *offsets) {
#pragma unroll 1
  for (int d = first; d < last; d++) {
    Index coordinate = divide(n, shape.at[d].size);
#pragma unroll
    for (int i = 0; i < OPERANDS; i++) offsets[i] += coordinate * (Index)shape.at[d].stride[i];
  }
#pragma unroll
  for (int i = 0; i < OPERANDS; i++) offsets[i] += n * (Index)shape.at[last].stride[i];
}

template <int ROW, int TYPE, int INDEXED, int WIDTH, class Index> struct reducer {
  typedef row_of<ROW> row;
  typedef state_of<TYPE, row::RULE, INDEXED, Index> state;
  typedef typename state::T T;
  typedef element<TYPE> stored;
  enum { INPUTS = row::INPUTS, AHEAD = INPUTS > 1 || WIDTH > 8 ? 2 : 4 };
  static_assert(sizeof(state) <= CX_REDUCE_STATE_BYTES, "partial results would not fit");

  template <int N>
  static state term(const cx_reduce_parameters &a, const packet<stored, N> *loaded, int j,
                    Index at) {
    T x = widen(loaded[0].at[j]), y = widen(loaded[1 % INPUTS].at[j]),
      z = widen(loaded[2 % INPUTS].at[j]);
    return state::one(row::term(x, y, z, (T)a.p, (T)a.q), at);
  }

  template <int N>
  static void load(const cx_reduce_parameters &a, const Index *base, Index n, int skip,
                   packet<stored, N> *loaded) {
    Index offsets[INPUTS];
#pragma unroll
    for (int i = 0; i < INPUTS; i++) offsets[i] = base[i] + skip;
    locate<INPUTS>(a.shape, 0, a.shape.reduced - 1, n, offsets);
#pragma unroll
    for (int i = 0; i < INPUTS; i++)
      loaded[i] = load_packet<N>((const stored *)a.inputs[i] + offsets[i]);
  }

  /* Several loads are under way before the first is needed. */
  static void gather(const cx_reduce_parameters &a, const Index *base, Index first, Index step,
                     state *states) {
    Index terms = (Index)a.shape.terms;
    for (Index n = first; n < terms; n += AHEAD * step) {
      packet<stored, WIDTH> loaded[AHEAD][INPUTS];
#pragma unroll
      for (int k = 0; k < AHEAD; k++)
        if (n + k * step < terms) load(a, base, n + k * step, 0, loaded[k]);
#pragma unroll
      for (int k = 0; k < AHEAD; k++) {
        Index at = n + k * step;
        if (at >= terms) break;
#pragma unroll
        for (int j = 0; j < WIDTH; j++)
          states[j].add(term(a, loaded[k], j, a.packets_are_terms ? at * WIDTH + j : at));
      }
    }
    if (!a.packets_are_terms) return;
#pragma unroll
    for (int j = 1; j < WIDTH; j++) states[0].add(states[j]);
#pragma unroll 1
    for (Index j = first; WIDTH > 1 && j < (Index)a.tail; j += step) {
      packet<stored, 1> loaded[INPUTS];
      load(a, base, terms, (int)j, loaded);
      states[0].add(term(a, loaded, 0, terms * WIDTH + j));
    }
  }

  template <class Result> static void store(const cx_reduce_parameters &a, Result *to, T value) {
    if (TYPE <= CX_HALF) value *= (T)a.alpha;
    if (TYPE <= CX_HALF && a.beta != 0) value += (T)a.beta * widen(*to);
    *to = convert<Result>(value);
  }

  static void finish(const cx_reduce_parameters &a, Index output, const state &whole) {
    Index offsets[CX_REDUCE_OPERANDS] = {};
    locate<CX_REDUCE_OPERANDS>(a.shape, a.shape.reduced, a.shape.rank - 1, output, offsets);
    T value = row::finish(whole.total, (T)a.count, (T)a.p, (T)a.q);
    if (a.result_accumulates)
      store(a, (T *)a.result + offsets[CX_REDUCE_RESULT], value);
    else
      store(a, (stored *)a.result + offsets[CX_REDUCE_RESULT], value);
    if (INDEXED) a.indices[offsets[CX_REDUCE_INDICES]] = (int64_t)whole.position() + 1;
  }

  static void run(const cx_reduce_parameters &a) {
    int thread = threadIdx.x, distance = a.sharers_adjoin ? 1 : a.owners;
    int share = thread / distance % a.sharers;
    int owner = a.sharers_adjoin ? thread / a.sharers : thread % a.owners;
    int owned = a.packets_are_terms || a.merging ? 1 : WIDTH;
    Index outputs = (Index)a.shape.outputs, output = ((Index)blockIdx.x * a.owners + owner) * owned;
    state states[WIDTH], *partials = (state *)a.partials;
#pragma unroll
    for (int j = 0; j < WIDTH; j++) states[j] = state::none();

    if (output < outputs && a.merging) {
      for (int part = share; part < a.merging; part += a.sharers)
        states[0].add(partials[part * outputs + output]);
    } else if (output < outputs) {
      Index base[INPUTS] = {};
      locate<INPUTS>(a.shape, a.shape.reduced, a.shape.rank - 1, output, base);
      gather(a, base, blockIdx.y * a.sharers + share, gridDim.y * a.sharers, states);
    }

#pragma unroll 1
    for (int done = 0; done < owned; done++, output++) {
      reduce_in_block<CX_REDUCE_THREADS>(states[0], share, a.sharers, distance);
      if (share == 0 && output < outputs) {
        if (gridDim.y > 1)
          partials[blockIdx.y * outputs + output] = states[0];
        else
          finish(a, output, states[0]);
      }
      /* Indexing them by `done` would move them out of registers. */
#pragma unroll
      for (int j = 1; j < WIDTH; j++) states[j - 1] = states[j];
    }
  }
};

template <int ROW, int TYPE, int INDEXED, int PACKED, int LARGE>
__global__ void __launch_bounds__(CX_REDUCE_THREADS) reduce(const cx_reduce_parameters a) {
  reducer<ROW, TYPE, INDEXED, PACKED ? 16 / sizeof(element<TYPE>) : 1, index_type<LARGE>>::run(a);
}
