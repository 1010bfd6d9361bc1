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

template <class T> struct limits {
  static T highest() {
    return __int_as_float(0x7f800000);
  }
  static T lowest() {
    return -highest();
  }
};
template <> struct limits<int64_t> {
  static int64_t highest() {
    return 0x7fffffffffffffffll;
  }
  static int64_t lowest() {
    return -highest() - 1;
  }
};

template <bool FIRST, class A, class B> struct either { typedef A type; };
template <class A, class B> struct either<false, A, B> { typedef B type; };

/* What some terms come to, under each rule. */
template <class T, int RULE, int INDEXED, class Index> struct state_of {
  T total;
  static state_of none() {
    return {RULE == CX_RULE_MIN   ? limits<T>::highest()
            : RULE == CX_RULE_MAX ? limits<T>::lowest()
                                  : (T)(RULE == CX_RULE_PRODUCT)};
  }
  static state_of one(T term, Index) {
    return {term};
  }
  template <class Other> static state_of from(const Other &other) {
    return {other.total};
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

template <class T, int RULE, class Index> struct state_of<T, RULE, 1, Index> {
  typedef state_of<T, RULE, 0, Index> plain;
  T total;
  Index at;
  static state_of none() {
    return {plain::none().total, ~(Index)0};
  }
  static state_of one(T term, Index at) {
    return {term, at};
  }
  static state_of from(const state_of &other) {
    return other;
  }
  void add(const state_of &other) {
    bool tied = total == other.total || (total != total && other.total != other.total);
    if (tied ? other.at < at : total == total && plain::beats(other.total, total)) *this = other;
  }
  Index position() const {
    return at;
  }
};

template <class T, class Index> struct state_of<T, CX_RULE_SPREAD, 0, Index> {
  T total, mean, count;
  static state_of none() {
    return {0, 0, 0};
  }
  static state_of one(T term, Index) {
    return {0, term, 1};
  }
  template <class Other> static state_of from(const Other &other) {
    return {other.total, other.mean, other.count};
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

/* Reals are combined in double, as on the host. Most GPUs are slow at that, so a thread first tries
 * to add up its own terms in float. */
template <int ROW, int TYPE, int INDEXED, int WIDTH, class Index> struct reducer {
  typedef row_of<ROW> row;
  static const bool REAL = TYPE <= CX_HALF, NARROW = REAL && TYPE != CX_DOUBLE;
  static const bool SELECTS = (int)row::RULE == CX_RULE_MIN || (int)row::RULE == CX_RULE_MAX;
  static const bool TRIES_FLOAT = NARROW && !SELECTS && (int)row::RULE != CX_RULE_PRODUCT;
  typedef typename either<REAL, double, int64_t>::type widest;
  typedef typename either<NARROW && SELECTS, float, widest>::type T;
  typedef state_of<T, row::RULE, INDEXED, Index> state;
  typedef typename either<TRIES_FLOAT, float, T>::type Quick;
  typedef state_of<Quick, row::RULE, INDEXED, Index> quick_state;
  typedef element<TYPE> stored;
  enum { INPUTS = row::INPUTS, AHEAD = INPUTS > 1 || WIDTH > 8 ? 2 : 4 };
  static_assert(sizeof(state) <= CX_REDUCE_STATE_BYTES, "partial results would not fit");

  template <class U, int N>
  static state_of<U, row::RULE, INDEXED, Index>
  term(const cx_reduce_parameters &a, const packet<stored, N> *loaded, int j, Index at) {
    U x = widen(loaded[0].at[j]), y = widen(loaded[1 % INPUTS].at[j]),
      z = widen(loaded[2 % INPUTS].at[j]);
    return state_of<U, row::RULE, INDEXED, Index>::one(row::term(x, y, z, (U)a.p, (U)a.q), at);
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
                     quick_state *states) {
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
          states[j].add(term<Quick>(a, loaded[k], j, a.packets_are_terms ? at * WIDTH + j : at));
      }
    }
    if (!a.packets_are_terms) return;
#pragma unroll
    for (int j = 1; j < WIDTH; j++) states[0].add(states[j]);
    gather_tail<Quick>(a, base, first, step, states[0]);
  }

  template <class U, class State>
  static void gather_tail(const cx_reduce_parameters &a, const Index *base, Index first, Index step,
                          State &sum) {
    Index terms = (Index)a.shape.terms;
#pragma unroll 1
    for (Index j = first; WIDTH > 1 && j < (Index)a.tail; j += step) {
      packet<stored, 1> loaded[INPUTS];
      load(a, base, terms, (int)j, loaded);
      sum.add(term<U>(a, loaded, 0, terms * WIDTH + j));
    }
  }

  /* Terms that underflowed matter only if the row would magnify them, as a root does. */
  static bool left_range(const cx_reduce_parameters &a, float total) {
    const float tiny = 1e-24f;
    if (fabsf(total) < tiny) return row::finish(tiny, 2.f, (float)a.p, (float)a.q) > tiny;
    return !(fabsf(total) < limits<float>::highest());
  }

  /* The same terms in double, for the output at `place` of this thread's. */
  static state gather_again(const cx_reduce_parameters &a, const Index *base, Index first,
                            Index step, int place) {
    state sum = state::none();
#pragma unroll 1
    for (Index n = first; n < (Index)a.shape.terms; n += step)
#pragma unroll 1
      for (int j = 0; j < (a.packets_are_terms ? WIDTH : 1); j++) {
        packet<stored, 1> loaded[INPUTS];
        load(a, base, n, place + j, loaded);
        sum.add(term<T>(a, loaded, 0, 0));
      }
    gather_tail<T>(a, base, first, step, sum);
    return sum;
  }

  template <class Result> static void store(const cx_reduce_parameters &a, Index at, T value) {
    Result *to = (Result *)a.result + at;
    if (REAL) value *= (T)a.alpha;
    if (REAL && a.beta != 0) value += (T)a.beta * widen(*to);
    *to = convert<Result>(value);
  }

  static void finish(const cx_reduce_parameters &a, Index output, const state &whole) {
    Index offsets[CX_REDUCE_OPERANDS] = {};
    locate<CX_REDUCE_OPERANDS>(a.shape, a.shape.reduced, a.shape.rank - 1, output, offsets);
    T value = row::finish(whole.total, (T)a.count, (T)a.p, (T)a.q);
    if (a.result_type == TYPE)
      store<stored>(a, offsets[CX_REDUCE_RESULT], value);
    else if (TYPE == CX_HALF && a.result_type == CX_FLOAT)
      store<float>(a, offsets[CX_REDUCE_RESULT], value);
    else
      store<widest>(a, offsets[CX_REDUCE_RESULT], value);
    if (INDEXED) a.indices[offsets[CX_REDUCE_INDICES]] = (int64_t)whole.position() + 1;
  }

  static void run(const cx_reduce_parameters &a) {
    int thread = threadIdx.x, distance = a.sharers_adjoin ? 1 : a.owners;
    int share = thread / distance % a.sharers;
    int owner = a.sharers_adjoin ? thread / a.sharers : thread % a.owners;
    int owned = a.packets_are_terms || a.merging ? 1 : WIDTH;
    Index outputs = (Index)a.shape.outputs, output = ((Index)blockIdx.x * a.owners + owner) * owned;
    Index first = blockIdx.y * a.sharers + share, step = gridDim.y * a.sharers, base[INPUTS] = {};
    state *partials = (state *)a.partials;
    quick_state states[WIDTH];
#pragma unroll
    for (int j = 0; j < WIDTH; j++) states[j] = quick_state::none();
    if (output < outputs && !a.merging) {
      locate<INPUTS>(a.shape, a.shape.reduced, a.shape.rank - 1, output, base);
      gather(a, base, first, step, states);
    }

#pragma unroll 1
    for (int done = 0; done < owned; done++, output++) {
      state own = state::from(states[0]);
      if (output < outputs && a.merging) {
        for (int part = share; part < a.merging; part += a.sharers)
          own.add(partials[part * outputs + output]);
      } else if (TRIES_FLOAT && output < outputs && left_range(a, (float)states[0].total)) {
        own = gather_again(a, base, first, step, done);
      }
      reduce_in_block<CX_REDUCE_THREADS>(own, share, a.sharers, distance);
      if (share == 0 && output < outputs) {
        if (gridDim.y > 1)
          partials[blockIdx.y * outputs + output] = own;
        else
          finish(a, output, own);
      }
      /* Indexing them by `done` would move them out of registers. */
#pragma unroll
      for (int j = 1; j < WIDTH; j++) states[j - 1] = states[j];
    }
  }
};

/* Without the second bound, ptxas spills registers to fit more blocks. */
template <int ROW, int TYPE, int INDEXED, int PACKED, int LARGE>
__global__ void __launch_bounds__(CX_REDUCE_THREADS, 1) reduce(const cx_reduce_parameters a) {
  reducer<ROW, TYPE, INDEXED, PACKED ? 16 / sizeof(element<TYPE>) : 1, index_type<LARGE>>::run(a);
}
