/* Many ways to use a local variable, as input for the SROA conformance rows. It includes no header,
   so that it compiles for any target. */

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef float float2 __attribute__((ext_vector_type(2)));
typedef float float3 __attribute__((ext_vector_type(3)));
typedef float float4 __attribute__((ext_vector_type(4)));
typedef int int4 __attribute__((ext_vector_type(4)));

int next(void);
void escape(void *);

/* The same functions for each shape of struct, since each is passed and returned differently. */
#define SHAPE(name, first, second)                                                                 \
  struct name { first a; second b; };                                                              \
  struct name##_nest { u8 tag; struct name items[2]; };                                            \
  struct name name##_make(first a, second b) { struct name made = {a, b}; return made; }           \
  struct name name##_pick(int which, struct name x, struct name y) { return which ? x : y; }       \
  first name##_through(int which, struct name x, struct name y) {                                  \
    struct name *chosen = which ? &x : &y;                                                         \
    return chosen->a;                                                                              \
  }                                                                                                \
  void name##_swap(struct name *x, struct name *y) { struct name t = *x; *x = *y; *y = t; }        \
  struct name name##_sum(const struct name *items, int count) {                                    \
    struct name sum = {0};                                                                         \
    for (int i = 0; i < count; i++) {                                                              \
      struct name item = items[i];                                                                 \
      if (next()) continue;                                                                        \
      sum.a += item.a;                                                                             \
      sum.b = item.b;                                                                              \
    }                                                                                              \
    return sum;                                                                                    \
  }                                                                                                \
  second name##_nested(struct name x, int index) {                                                 \
    struct name##_nest nest = {1, {x, name##_make(x.a, x.b)}}, copy = nest;                        \
    return index < 0 ? nest.items[1].b : copy.items[index].b;                                      \
  }                                                                                                \
  u32 name##_bytes(struct name x) {                                                                \
    union { struct name whole; u8 bytes[sizeof x]; u16 half; } view = {x};                         \
    view.bytes[1] ^= 0x80;                                                                         \
    return view.half + view.bytes[sizeof x - 1];                                                   \
  }                                                                                                \
  second name##_maybe(struct name x) {                                                             \
    struct name late;                                                                              \
    while (next()) if (next()) late = x;                                                           \
    return late.b;                                                                                 \
  }                                                                                                \
  first name##_leak(struct name x) { struct name y = x; escape(&y.b); return x.a + y.a; }

SHAPE(bytes, u8, u8)
SHAPE(padded, u8, u32)
SHAPE(ints, int, int)
SHAPE(wide, u64, u16)
SHAPE(floats, float, float)
SHAPE(mixed, float, int)
SHAPE(doubles, double, double)
SHAPE(slice, u64, char *)
SHAPE(lanes, float2, float)
SHAPE(vectors, float4, int4)
SHAPE(flag, long double, _Bool)
SHAPE(odd, _BitInt(24), _Complex float)

struct fields { u32 low : 3; int middle : 11; u64 high : 40; };

int bit_fields(int x) {
  struct fields f = {1, x, 7}, g;
  g = f;
  g.middle++;
  return g.low + g.middle + (int)f.high;
}

u32 float_bits(float x) {
  u32 bits;
  __builtin_memcpy(&bits, &x, sizeof bits);
  return bits;
}

u64 unaligned(const u8 *from, int length) {
  u64 word = 0, part = 0;
  __builtin_memcpy(&word, from, 3);
  __builtin_memcpy(&part, from, length);
  return word ^ part;
}

float4 swizzle(float4 v, float3 w) {
  float4 r = v;
  r.xy = w.zx;
  r.w += ((float *)&v)[2];
  return r;
}

float4 halves(float2 low, float2 high) {
  union { float4 whole; float2 half[2]; } u;
  u.half[0] = low;
  u.half[1] = high;
  return u.whole;
}

int table(int index) {
  int squares[4] = {0, 1, 4, 9};
  squares[2] = next();
  return squares[index] + squares[2];
}

int indirect(int x) {
  int *p = &x, **q = &p;
  **q += 1;
  return x;
}

int states(int state) {
  volatile int seen = 0;
  int result, buffer[state];
again:
  switch (state) {
  case 0:
  case 1: result = next(); break;
  case 2: state = next(); seen++; goto again;
  default: escape(buffer);
  }
  return result + seen;
}

int atomics(_Atomic int *shared) {
  int expected = 0;
  while (!__c11_atomic_compare_exchange_weak(shared, &expected, expected + 1, 5, 0)) {}
  return expected;
}

_Complex double rotate(_Complex double z, _Complex double by) { return z * by + z; }
