/* A stand-in for libcuda, for tests on a machine without a GPU. It is compiled
 * against the real cuda.h, so each function has the driver's name and signature.
 *
 * It is strict where a driver is: a thread needs a context, the host cannot touch
 * device memory, kernels reach only device and pinned memory, and they run only
 * when something waits for them. It interprets the PTX that it is given. */
#define _GNU_SOURCE
#include <cuda.h>
#include <math.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static size_t setting(const char *name, size_t preset) { return getenv(name) ? strtoull(getenv(name), 0, 10) : preset; }

/* Memory. A device address points to pages without access, and its data lies elsewhere. */

static struct { uintptr_t address; char *data; size_t size; int device; } ranges[1024];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static __thread CUcontext current;
static int started;

static char *reach(uintptr_t address, size_t n, int device_only) {
	char *data = 0;
	pthread_mutex_lock(&mutex);
	for (int i = 0; i < 1024 && !data; i++)
		if (ranges[i].size && address >= ranges[i].address && address + n <= ranges[i].address + ranges[i].size && ranges[i].device >= device_only)
			data = ranges[i].data + (address - ranges[i].address);
	pthread_mutex_unlock(&mutex);
	return data;
}

static CUresult allocate(uintptr_t *address, size_t n, int device) {
	if (!current) return CUDA_ERROR_INVALID_CONTEXT;
	if (!n) return CUDA_ERROR_INVALID_VALUE;
	char *data = mmap(0, n, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	*address = (uintptr_t)(device ? mmap(0, n, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : data);
	int i = 0;
	pthread_mutex_lock(&mutex);
	while (i < 1024 && ranges[i].size) i++;
	if (i < 1024) ranges[i].address = *address, ranges[i].data = data, ranges[i].size = n, ranges[i].device = device;
	pthread_mutex_unlock(&mutex);
	return i < 1024 ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult release(uintptr_t address, int device) {
	CUresult result = current ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_INVALID_CONTEXT;
	pthread_mutex_lock(&mutex);
	for (int i = 0; i < 1024 && current; i++)
		if (ranges[i].size && ranges[i].address == address && ranges[i].device == device) {
			munmap(ranges[i].data, ranges[i].size);
			if (device) munmap((void *)address, ranges[i].size);
			ranges[i].size = 0, result = CUDA_SUCCESS;
		}
	pthread_mutex_unlock(&mutex);
	return result;
}

/* PTX: as much of it as the kernels use. */

enum { LD, ST, MOV, CVT, ADD, MUL, MAD, DIV, MIN, MAX, AND, OR, XOR, SHL, SHR, SETP, SELP, BRA, RET, OPCODES };
static const char *opcodes[] = {"ld", "st", "mov", "cvt", "add", "mul", "mad", "div", "min", "max", "and", "or", "xor", "shl", "shr", "setp", "selp", "bra", "ret"};

typedef struct { char kind; int bits; } type;
typedef struct { int opcode, guard, operands[4], param, wide; char test; type to, from; } instruction;

/* Registers, parameters, labels and constants are all named cells. */
struct CUfunc_st { char name[32], names[64][16]; uint64_t cells[64]; int named, length; instruction code[64]; };
struct CUmod_st { struct CUfunc_st functions[2]; int count; };

static int cell(CUfunction f, const char *name) {
	for (int i = 0; i < f->named; i++)
		if (!strcmp(f->names[i], name)) return i;
	snprintf(f->names[f->named], sizeof f->names[0], "%s", name);
	f->cells[f->named] = strtoull(name, 0, 10);
	return f->named++;
}

static int parse(CUfunction f, char *statement) {
	char *rest, *word = strtok_r(statement, " \t\n,[]{}", &rest), *parts;
	instruction in = {.guard = -1};
	for (; word && (word[0] == '@' || strchr(word, ':')); word = strtok_r(0, " \t\n,[]", &rest))
		if (word[0] == '@') in.guard = cell(f, word + 1);
		else *strchr(word, ':') = 0, f->cells[cell(f, word)] = f->length;
	if (!word || word[0] == '.') return 1;
	for (word = strtok_r(word, ".", &parts); in.opcode < OPCODES && strcmp(word, opcodes[in.opcode]);) in.opcode++;
	while ((word = strtok_r(0, ".", &parts))) {
		if (!strcmp(word, "param")) in.param = 1;
		else if (!strcmp(word, "wide")) in.wide = 1;
		else if (!strcmp(word, "ge") || !strcmp(word, "ne") || !strcmp(word, "nan")) in.test = word[1] == 'a' ? '?' : word[0];
		else if (!strcmp(word, "pred")) in.to = in.from = (type){'b', 1};
		else if (atoi(word + 1)) in.from = (type){word[0], atoi(word + 1)}, in.to = in.to.bits ? in.to : in.from;
		else if (strcmp(word, "lo") && strcmp(word, "rn")) return 0;
	}
	for (int i = 0; i < 4 && (word = strtok_r(0, " \t\n,[]", &rest)); i++) in.operands[i] = cell(f, word);
	f->code[f->length++] = in;
	return in.opcode < OPCODES;
}

typedef union { uint64_t bits; _Float16 f16; float f32; double f64; } value;

static uint64_t extend(uint64_t v, type t) { return t.kind == 's' ? (uint64_t)((int64_t)(v << (64 - t.bits)) >> (64 - t.bits)) : v << (64 - t.bits) >> (64 - t.bits); }
static double real(uint64_t v, type t) { value x = {v}; return t.bits == 16 ? x.f16 : t.bits == 32 ? x.f32 : x.f64; }
static uint64_t rounded(double d, type t) {
	value x = {0};
	if (t.bits == 16) x.f16 = d; else if (t.bits == 32) x.f32 = d; else x.f64 = d;
	return x.bits;
}

static CUresult thread(CUfunction f, uint64_t *r) {
	for (instruction *in = f->code;; in++) {
		if (in->guard >= 0 && !r[in->guard]) continue;
		type t = in->from;
		if (in->opcode == RET) return CUDA_SUCCESS;
		if (in->opcode == BRA) { in = f->code + r[in->operands[0]] - 1; continue; }
		uint64_t *out = &r[in->operands[0]], a = extend(r[in->operands[1]], t), b = extend(r[in->operands[2]], t), c = r[in->operands[3]];
		int fp = t.kind == 'f', less = t.kind == 's' ? (int64_t)a < (int64_t)b : a < b;
		double x = fp ? real(a, t) : 0, y = fp ? real(b, t) : 0;
		char *at = 0;
		if ((in->opcode == LD && !in->param) || in->opcode == ST) {
			uint64_t address = r[in->operands[in->opcode == LD]];
			if (address % (t.bits / 8)) return CUDA_ERROR_MISALIGNED_ADDRESS;
			if (!(at = reach(address, t.bits / 8, 0))) return CUDA_ERROR_ILLEGAL_ADDRESS;
		}
		switch (in->opcode) {
		case ST: memcpy(at, &a, t.bits / 8); continue;
		case LD: if (at) memcpy(&a, at, t.bits / 8); break;
		case CVT: if (in->to.kind == 'f') a = rounded(fp ? x : (double)a, in->to); break;
		case ADD: a = fp ? rounded(x + y, t) : a + b; break;
		case MUL: a = fp ? rounded(x * y, t) : a * b; break;
		case MAD: a = a * b + c; break;
		case DIV: a = fp ? rounded(x / y, t) : t.kind == 's' ? (uint64_t)((int64_t)a / (int64_t)b) : a / b; break;
		case MIN: a = fp ? rounded(fmin(x, y), t) : less ? a : b; break;
		case MAX: a = fp ? rounded(fmax(x, y), t) : less ? b : a; break;
		case AND: a &= b; break;
		case OR: a |= b; break;
		case XOR: a ^= b; break;
		case SHL: a <<= b; break;
		case SHR: a >>= b; break;
		case SELP: a = c ? a : b; break;
		case SETP: *out = in->test == 'g' ? !less : in->test == 'n' ? a != b : isnan(x) || isnan(y); continue;
		}
		*out = in->wide ? a : extend(a, in->to);
	}
}

static __thread struct { CUfunction f; unsigned blocks, threads; uint64_t params[4]; } queued;

CUresult cuCtxSynchronize(void) {
	CUfunction f = queued.f;
	if (!current) return CUDA_ERROR_INVALID_CONTEXT;
	if (!f) return CUDA_SUCCESS;
	queued.f = 0;
	int block = cell(f, "%ctaid.x"), index = cell(f, "%tid.x");
	uint64_t r[64];
	memcpy(r, f->cells, sizeof r);
	memcpy(r, queued.params, sizeof queued.params);
	r[cell(f, "%nctaid.x")] = queued.blocks, r[cell(f, "%ntid.x")] = queued.threads;
	for (r[block] = 0; r[block] < queued.blocks; r[block]++)
		for (r[index] = 0; r[index] < queued.threads; r[index]++) {
			CUresult result = thread(f, r);
			if (result) return result;
		}
	return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, unsigned shared, CUstream stream, void **params, void **extra) {
	CUresult result = cuCtxSynchronize();
	if (result) return result;
	if (!gx || !bx || bx > 1024 || gy * gz * by * bz != 1 || shared || stream || extra) return CUDA_ERROR_INVALID_VALUE;
	/* A kernel must work on any grid. A small one has it loop. */
	queued.f = f, queued.blocks = gx < 2 ? gx : 2, queued.threads = bx;
	for (int i = 0; i < 4; i++) queued.params[i] = *(uint64_t *)params[i];
	return CUDA_SUCCESS;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned n, CUjit_option *options, void **values) {
	if (!current) return CUDA_ERROR_INVALID_CONTEXT;
	if (n != 2 || options[0] != CU_JIT_ERROR_LOG_BUFFER || options[1] != CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) return CUDA_ERROR_INVALID_VALUE;
	CUmodule m = *module = calloc(1, sizeof **module);
	for (const char *entry = image; m->count < 2 && (entry = strstr(entry + 1, ".entry "));) {
		CUfunction f = &m->functions[m->count++];
		sscanf(entry, ".entry %31[a-z]", f->name);
		for (const char *param = entry; f->named < 4 && (param = strstr(param + 1, ".param .u64 "));) sscanf(param, ".param .u64 %15[a-z_]", f->names[f->named++]);
		char *body = strndup(strchr(entry, '{'), strchr(entry, '}') - strchr(entry, '{')), *rest;
		for (char *statement = strtok_r(body, ";", &rest); statement; statement = strtok_r(0, ";", &rest))
			if (setting("STANDIN_REFUSES_PTX", 0) || !parse(f, statement)) {
				snprintf(values[0], (size_t)values[1], "the stand-in cannot read instruction %d", f->length);
				return CUDA_ERROR_INVALID_PTX;
			}
		free(body);
	}
	return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *f, CUmodule m, const char *name) {
	for (*f = m->functions; *f < m->functions + m->count; ++*f)
		if (!strcmp((*f)->name, name)) return CUDA_SUCCESS;
	return CUDA_ERROR_NOT_FOUND;
}

static CUresult copy(void *dst, const void *src, size_t n) {
	CUresult result = cuCtxSynchronize();
	if (!result && dst && src) memcpy(dst, src, n);
	return result ? result : dst && src ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemcpyHtoD(CUdeviceptr dst, const void *src, size_t n) { return copy(reach(dst, n, 1), src, n); }
CUresult cuMemcpyDtoH(void *dst, CUdeviceptr src, size_t n) { return copy(dst, reach(src, n, 1), n); }
CUresult cuMemcpyDtoD(CUdeviceptr dst, CUdeviceptr src, size_t n) { return copy(reach(dst, n, 1), reach(src, n, 1), n); }
CUresult cuMemAlloc(CUdeviceptr *p, size_t n) { return allocate((uintptr_t *)p, n, 1); }
CUresult cuMemAllocHost(void **p, size_t n) { return allocate((uintptr_t *)p, n, 0); }
CUresult cuMemFree(CUdeviceptr p) { return release(p, 1); }
CUresult cuMemFreeHost(void *p) { return release((uintptr_t)p, 0); }
CUresult cuMemGetInfo(size_t *left, size_t *all) { *left = *all = 1 << 28; return current ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT; }
CUresult cuModuleUnload(CUmodule m) { free(m); return CUDA_SUCCESS; }

CUresult cuInit(unsigned flags) { started = !flags; return setting("STANDIN_GPUS", 1) ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE; }
CUresult cuDeviceGetCount(int *n) { *n = setting("STANDIN_GPUS", 1); return started ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED; }
CUresult cuDeviceGet(CUdevice *d, int i) { *d = i; return i < (int)setting("STANDIN_GPUS", 1) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE; }
CUresult cuDeviceGetName(char *name, int n, CUdevice d) { snprintf(name, n, "stand-in %d", d); return CUDA_SUCCESS; }
CUresult cuDeviceGetUuid_v2(CUuuid *id, CUdevice d) { memset(id, d, sizeof *id); return CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext *c, CUdevice d) { *c = (CUcontext)(uintptr_t)(d + 1); return CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRelease(CUdevice d) { return current == (CUcontext)(uintptr_t)(d + 1) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT; }
CUresult cuCtxSetCurrent(CUcontext c) { current = c; return CUDA_SUCCESS; }
CUresult cuGetErrorName(CUresult error, const char **name) { *name = error == CUDA_ERROR_NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : "CUDA_ERROR"; return CUDA_SUCCESS; }
