// OpenCL kernels with every address space, vectors, images and atomics.

typedef struct { float4 position; short2 charge; uchar flags[3]; } Particle;
constant float weights[5] = {0.0625f, 0.25f, 0.375f, 0.25f, 0.0625f};

kernel __attribute__((reqd_work_group_size(64, 1, 1))) void reduce(global const int *in, global int *total) {
  local int partial[64];
  uint lane = get_local_id(0);
  partial[lane] = in[get_global_id(0)];
  for (uint step = 32; step; step >>= 1) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < step) partial[lane] += partial[lane + step];
  }
  if (!lane) atomic_add(total, partial[0]);
}

static Particle pushed(Particle particle, const float4 *force) {
  particle.position.xyz += force->zyx * (float)particle.charge.x;
  particle.flags[particle.flags[0] % 3] ^= 1;
  return particle;
}

kernel void advance(global Particle *particles, Particle source, float step) {
  size_t index = get_global_id(0);
  float4 force = normalize(source.position - particles[index].position) * step;
  particles[index] = pushed(particles[index], &force);
}

kernel void blur(read_only image2d_t in, write_only image2d_t out, sampler_t sampler) {
  int2 at = (int2)(get_global_id(0), get_global_id(1));
  float4 taps[5], sum = 0;
  for (int i = 0; i < 5; i++) taps[i] = read_imagef(in, sampler, at + (int2)(i - 2, 0));
  for (int i = 0; i < 5; i++) sum = mad(taps[(i + at.y) % 5], weights[i], sum);
  write_imagef(out, at, select(sum, (float4)(1), sum > 1));
}
