// C that reaches the less common corners of LLVM IR.
#include <complex.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct __attribute__((packed)) header { uint8_t kind; uint32_t length; unsigned urgent : 1, hops : 5; };
union word { float real; uint32_t bits; uint8_t bytes[4]; };
struct matrix { double cell[4][4]; struct matrix *next; };
struct pair { float x, y; };
typedef int lanes __attribute__((vector_size(32)));
enum colour { RED = -1, GREEN, BLUE = 1 << 30 };

_Thread_local int depth;
static _Atomic long visits;
static jmp_buf escape;
const char *const names[] = {"first", "sec\tond\n", "thïrd"};
struct header greeting __attribute__((section(".greeting"), used)) = {1, 512, 1, 7};
int table[100] = {[3] = 4, [50] = -1};
int *middle = &table[50];
long double precise = 1.1L;
__float128 quad = 2.5;
extern int optional(void) __attribute__((weak));

int checksum(const struct header *h) { return h->kind + h->length * h->hops - h->urgent; }
int digest(const struct header *h) __attribute__((alias("checksum")));
static void *choose(void) { return checksum; }
int dispatched(const struct header *h) __attribute__((ifunc("choose")));
__attribute__((constructor)) static void start(void) { depth = optional ? optional() : 0; }

uint32_t exponent(float value) { union word w = {value}; w.bytes[0] = 0; return w.bits >> 23; }
struct pair flip(struct pair p) { return (struct pair){p.y, -p.x}; }
double complex turn(double complex z, float angle) { return z * cexp(I * angle) / (z + 1); }
lanes blend(lanes a, lanes b) { return __builtin_shufflevector(a + b, a > b, 0, 9, 2, 11, 4, 13, 6, -1); }
unsigned _BitInt(200) cube(unsigned _BitInt(77) n) { return (unsigned _BitInt(200))n * n * n; }
_Float16 halve(_Float16 x) { return x / 2 + (_Float16)0.1; }

struct matrix multiply(struct matrix a, const struct matrix *restrict b) {
  struct matrix out = {0};
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < 4; j++)
      for (int k = 0; k < 4; k++) out.cell[i][j] = fma(a.cell[i][k], b->cell[k][j], out.cell[i][j]);
  return out;
}

double average(int count, ...) {
  double values[count], sum = 0;
  va_list list;
  va_start(list, count);
  for (int i = 0; i < count; i++) values[i] = va_arg(list, double);
  va_end(list);
  while (count--) sum += values[count];
  return sum;
}

int interpret(const uint8_t *code) {
  static void *const steps[] = {&&add, &&twice, &&stop};
  int value = 0;
  goto *steps[*code++];
add: value += *code++; goto *steps[*code++];
twice: if (__builtin_mul_overflow(value, 2, &value)) longjmp(escape, 1); goto *steps[*code++];
stop: return value;
}

long visit(enum colour colour, volatile int *flag) {
  long seen = atomic_fetch_add_explicit(&visits, 1, memory_order_relaxed);
  while (!atomic_compare_exchange_weak(&visits, &seen, seen ^ *flag)) atomic_thread_fence(memory_order_acquire);
  if (setjmp(escape)) return -1;
  switch (colour) {
  case RED: return seen;
  case GREEN ... 3: return __builtin_popcountl(seen);
  default: __builtin_unreachable();
  }
}

int guarded(int input) {
  int low, high;
  __asm__ volatile("" : "=r"(low), "=&r"(high), "+m"(table[1]) : "0"(input) : "memory");
  __asm__ goto("" : : "r"(low) : : taken);
  return high;
taken:
  return low;
}

float *scaled(const float *from, size_t count, float factor) {
  float *to = aligned_alloc(64, count * sizeof *to);
  __builtin_assume(count > 8);
  to = __builtin_assume_aligned(to, 64);
  for (size_t i = 0; i < count; i++) to[i] = from[i] > 0 ? sqrtf(from[i]) * factor : 0;
  return memmove(to, to + 1, 12);
}
