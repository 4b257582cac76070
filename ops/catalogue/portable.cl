/* Lets one text compile as OpenCL C and as CUDA C++. */
#ifdef __OPENCL_VERSION__
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define HAS_F64
#endif
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif
#define KERNEL kernel void
#define DEVICE static inline
#define GLOBAL global
#define LOCAL local
#define LOCAL_ARRAY local
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define LANE ((int)get_local_id(0))
#define GROUP ((i64)get_group_id(0))
#define GROUPS ((i64)get_num_groups(0))
#define ALIGNED(bytes) __attribute__((aligned(bytes)))
#define SWAP_32(at, expected, next) atomic_cmpxchg((volatile global u32 *)(at), expected, next)
#define SWAP_64(at, expected, next) atom_cmpxchg((volatile global u64 *)(at), expected, next)
#define float_bits as_uint
#define bits_float as_float
typedef long i64;
typedef ulong u64;
#else
#define HAS_F64
#define KERNEL extern "C" __global__ void
#define DEVICE static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define LOCAL_ARRAY __shared__
#define BARRIER() __syncthreads()
#define LANE ((int)threadIdx.x)
#define GROUP ((i64)blockIdx.x)
#define GROUPS ((i64)gridDim.x)
#define ALIGNED(bytes) __align__(bytes)
#define SWAP_32(at, expected, next) atomicCAS((u32 *)(at), expected, next)
#define SWAP_64(at, expected, next) atomicCAS((u64 *)(at), expected, next)
/* An aligned load or store is indivisible here. OpenCL promises nothing of one that races. */
#define PLAIN_ACCESS_MAY_RACE
#define float_bits __float_as_uint
#define bits_float __uint_as_float
#define INFINITY bits_float(0x7f800000)
typedef long long i64;
typedef unsigned long long u64;
#endif

typedef unsigned int u32;
typedef unsigned short u16;
typedef unsigned char u8;

#define PASTE(a, b) a##b
#define CAT(a, b) PASTE(a, b)

/* Every launch has groups of BLOCK work-items on one axis, and may have fewer items than work. */
#define BLOCK 64
#define FOR_EACH(i, count) for (i64 i = GROUP * BLOCK + LANE; i < (count); i += GROUPS * BLOCK)
