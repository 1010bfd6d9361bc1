/* What the simulated NVRTC and the simulated driver agree on. */
#ifndef SIM_IMAGES_H
#define SIM_IMAGES_H

/* A simulated cubin is PTX after this, the CUDA release that made it (13010) and a new line. */
#define SIM_CUBIN_MARK "// simulated cubin of CUDA "

/* The newest PTX ISA that a CUDA release knows: 65 for 6.5. */
static inline int sim_ptx_version(int cuda) {
  int major = cuda / 1000, minor = cuda % 1000 / 10;
  if (major == 10) return 63 + minor;
  if (major < 10) return (major - 3) * 10 + minor;
  return (major - 4) * 10 + minor - (major == 12 && minor >= 6);
}

#endif
