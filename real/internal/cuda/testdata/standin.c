/* A stand-in for libcuda, for tests on a machine without a GPU. It is compiled
 * against the real cuda.h, so each function has the driver's name and signature.
 *
 * It is strict where a driver is: a thread needs a context, the host cannot touch
 * device memory, kernels reach only device and pinned memory, and a stream's work runs
 * only when something waits for it. It interprets the PTX that it is given. It is
 * stricter in one way: work of two streams on the same bytes fails unless it is ordered. */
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

static struct { uintptr_t address; char *data; size_t size; int device; CUcontext context; } ranges[1024];
static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static __thread CUcontext current;
static int started;

static char *reach(uintptr_t address, size_t n, int device_only, CUcontext context) {
	char *data = 0;
	pthread_mutex_lock(&mutex);
	for (int i = 0; i < 1024 && !data; i++)
		if (ranges[i].size && address >= ranges[i].address && address + n <= ranges[i].address + ranges[i].size && ranges[i].device >= device_only && (!context || !ranges[i].device || ranges[i].context == context))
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
	if (i < 1024) ranges[i].address = *address, ranges[i].data = data, ranges[i].size = n, ranges[i].device = device, ranges[i].context = current;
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

enum { LD, ST, MOV, CVT, CVTA, ADD, MUL, MAD, DIV, MIN, MAX, AND, OR, XOR, SHL, SHR, BFE, BFI, SETP, SELP, BRA, RET, OPCODES };
static const char *opcodes[] = {"ld", "st", "mov", "cvt", "cvta", "add", "mul", "mad", "div", "min", "max", "and", "or", "xor", "shl", "shr", "bfe", "bfi", "setp", "selp", "bra", "ret"};

enum { CELLS = 64, LONGEST = 256, PARAMS = 6 };
typedef struct { char kind; int bits; } type;
typedef struct { int opcode, guard, operands[5], param, wide, lanes; char test; type to, from; } instruction;

/* Registers, parameters, labels and constants are all named cells. */
struct CUfunc_st { char name[32], names[CELLS][16]; uint64_t cells[CELLS]; int named, length; instruction code[LONGEST]; };
struct CUmod_st { struct CUfunc_st functions[2]; int count; };

/* The bytes that an instruction or one side of a copy has touched. */
typedef struct { char *from, *to; int writes; } extent;

/* What the tests count. STANDIN_TALLY has it printed. */
static struct { long waits, host_bytes, vectors; } tally;

static int cell(CUfunction f, const char *name) {
	for (int i = 0; i < f->named; i++)
		if (!strcmp(f->names[i], name)) return i;
	snprintf(f->names[f->named], sizeof f->names[0], "%s", name);
	f->cells[f->named] = strtoull(name, 0, 10);
	return f->named++;
}

static int parse(CUfunction f, char *statement) {
	char *rest, *word = strtok_r(statement, " \t\n,[]{}", &rest), *parts;
	instruction in = {.guard = -1, .lanes = 1};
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
		else if (word[0] == 'v') in.lanes = atoi(word + 1);
		else if (atoi(word + 1)) in.from = (type){word[0], atoi(word + 1)}, in.to = in.to.bits ? in.to : in.from;
		else if (strcmp(word, "lo") && strcmp(word, "rn") && strcmp(word, "to") && strcmp(word, "global")) return 0;
	}
	for (int i = 0; i < 5 && (word = strtok_r(0, " \t\n,[]{}", &rest)); i++) in.operands[i] = cell(f, word);
	f->code[f->length++] = in;
	return in.opcode < OPCODES && f->length < LONGEST;
}

typedef union { uint64_t bits; _Float16 f16; float f32; double f64; } value;

static uint64_t extend(uint64_t v, type t) { return t.kind == 's' ? (uint64_t)((int64_t)(v << (64 - t.bits)) >> (64 - t.bits)) : v << (64 - t.bits) >> (64 - t.bits); }
static double real(uint64_t v, type t) { value x = {v}; return t.bits == 16 ? x.f16 : t.bits == 32 ? x.f32 : x.f64; }
static uint64_t rounded(double d, type t) {
	value x = {0};
	if (t.bits == 16) x.f16 = d; else if (t.bits == 32) x.f32 = d; else x.f64 = d;
	return x.bits;
}

static CUresult load_or_store(instruction *in, uint64_t *r, extent *touched, CUcontext context) {
	int writes = in->opcode == ST, size = in->from.bits / 8, n = in->lanes * size;
	uint64_t address = r[in->operands[writes ? 0 : in->lanes]];
	char *at = reach(address, n, 0, context);
	if (address % n) return CUDA_ERROR_MISALIGNED_ADDRESS;
	if (!at) return CUDA_ERROR_ILLEGAL_ADDRESS;
	for (int i = 0; i < in->lanes; i++) {
		uint64_t *word = &r[in->operands[writes + i]];
		if (writes) memcpy(at + i * size, word, size);
		else *word = 0, memcpy(word, at + i * size, size);
	}
	if (!touched->from || at < touched->from) touched->from = at;
	if (at + n > touched->to) touched->to = at + n;
	touched->writes = writes;
	tally.vectors += n == 16;
	return CUDA_SUCCESS;
}

static CUresult thread(CUfunction f, uint64_t *r, extent *touched, CUcontext context) {
	for (instruction *in = f->code;; in++) {
		if (in->guard >= 0 && !r[in->guard]) continue;
		type t = in->from;
		if (in->opcode == RET) return CUDA_SUCCESS;
		if (in->opcode == BRA) { in = f->code + r[in->operands[0]] - 1; continue; }
		uint64_t *out = &r[in->operands[0]], a = extend(r[in->operands[1]], t), b = extend(r[in->operands[2]], t), c = r[in->operands[3]];
		int fp = t.kind == 'f', less = t.kind == 's' ? (int64_t)a < (int64_t)b : a < b;
		double x = fp ? real(a, t) : 0, y = fp ? real(b, t) : 0;
		uint64_t width = r[in->operands[4]];
		if ((in->opcode == LD && !in->param) || in->opcode == ST) {
			CUresult result = load_or_store(in, r, &touched[in - f->code], context);
			if (result) return result;
			continue;
		}
		switch (in->opcode) {
		case BFE: a = extend(a >> b, (type){t.kind, c}); break;
		case BFI: a = b ^ ((a << c ^ b) & ((1ull << width) - 1) << c); break;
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

/* Streams. A clock counts, for each stream, the tasks that are known to have ended. */

enum { STREAMS = 32 };
typedef struct { long ended[STREAMS]; } vector_clock;

/* A task is a kernel or a copy. It starts after all that its clock counts. */
typedef struct task {
	struct task *next;
	vector_clock after;
	CUfunction f;
	unsigned blocks, threads;
	uint64_t params[PARAMS];
	char *dst;
	const char *src;
	size_t n;
} task;

static struct CUstream_st { CUcontext context; task *first, *last; vector_clock known; long ran; } streams[STREAMS];
struct CUevent_st { CUcontext context; vector_clock known; };
static int made;
static long queued;
static CUresult failure; /* As in a driver, all later waits return it. */

/* What has been touched since all streams were last idle, and by which task of which stream. */
static struct { extent bytes; int stream; long number; } *history;
static size_t noted, room;

static void note(extent e, CUstream s, task *t) {
	if (!e.from) return;
	for (size_t i = 0; i < noted && !failure; i++) {
		extent old = history[i].bytes;
		int ordered = history[i].stream == s - streams || history[i].number <= t->after.ended[history[i].stream];
		if (!ordered && (e.writes || old.writes) && e.from < old.to && old.from < e.to) {
			fprintf(stderr, "stand-in: two streams race for the same bytes\n");
			failure = CUDA_ERROR_LAUNCH_FAILED;
		}
	}
	if (noted == room) history = realloc(history, (room = 2 * room + 64) * sizeof *history);
	history[noted].bytes = e, history[noted].stream = s - streams, history[noted++].number = s->ran;
}

static void run_kernel(CUstream s, task *t) {
	CUfunction f = t->f;
	int block = cell(f, "%ctaid.x"), index = cell(f, "%tid.x");
	extent touched[LONGEST] = {0};
	uint64_t r[CELLS];
	memcpy(r, f->cells, sizeof r);
	memcpy(r, t->params, sizeof t->params);
	r[cell(f, "%ntid.x")] = t->threads;
	for (r[block] = 0; r[block] < t->blocks; r[block]++)
		for (r[index] = 0; r[index] < t->threads && !failure; r[index]++) failure = thread(f, r, touched, s->context);
	for (int i = 0; i < f->length; i++) note(touched[i], s, t);
}

/* Runs what a clock counts, and nothing else. */
static void run_until(vector_clock *c) {
	for (CUstream s = streams; s < streams + made; s++)
		while (s->ran < c->ended[s - streams]) {
			task *t = s->first;
			run_until(&t->after);
			s->first = t->next, s->ran++, queued--;
			if (t->f) run_kernel(s, t);
			else {
				memcpy(t->dst, t->src, t->n);
				note((extent){t->dst, t->dst + t->n, 1}, s, t);
				note((extent){(char *)t->src, (char *)t->src + t->n, 0}, s, t);
			}
			free(t);
		}
}

static void learn(CUstream s, int other, long ended) { if (s->known.ended[other] < ended) s->known.ended[other] = ended; }
static int foreign(CUstream s) { return !s || !current || s->context != current; }

static CUresult enqueue(CUstream s, task given) {
	if (foreign(s)) return CUDA_ERROR_INVALID_HANDLE;
	task *t = memcpy(malloc(sizeof *t), &given, sizeof *t);
	pthread_mutex_lock(&mutex);
	for (int i = 0; i < made; i++) learn(s, i, streams[i].ran); /* the host has waited for those */
	t->after = s->known, s->known.ended[s - streams]++, queued++;
	*(s->first ? &s->last->next : &s->first) = t, s->last = t;
	pthread_mutex_unlock(&mutex);
	return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream s) {
	if (foreign(s)) return CUDA_ERROR_INVALID_HANDLE;
	pthread_mutex_lock(&mutex);
	run_until(&s->known);
	if (!queued) noted = 0;
	tally.waits++;
	CUresult result = failure;
	pthread_mutex_unlock(&mutex);
	return result;
}

CUresult cuStreamCreate(CUstream *s, unsigned flags) {
	pthread_mutex_lock(&mutex);
	int fits = current && flags == CU_STREAM_NON_BLOCKING && made < STREAMS;
	if (fits) *s = &streams[made++], (*s)->context = current;
	pthread_mutex_unlock(&mutex);
	return fits ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuStreamDestroy(CUstream s) { return foreign(s) ? CUDA_ERROR_INVALID_HANDLE : CUDA_SUCCESS; }

CUresult cuEventCreate(CUevent *e, unsigned flags) {
	if (!current || flags != CU_EVENT_DISABLE_TIMING) return CUDA_ERROR_INVALID_VALUE;
	*e = calloc(1, sizeof **e), (*e)->context = current;
	return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent e) { free(e); return CUDA_SUCCESS; }

CUresult cuEventRecord(CUevent e, CUstream s) {
	if (foreign(s) || e->context != s->context) return CUDA_ERROR_INVALID_HANDLE;
	e->known = s->known;
	return CUDA_SUCCESS;
}

/* STANDIN_DROPS_WAITS has it forget all waits for events, so that a test can see the race. */
CUresult cuStreamWaitEvent(CUstream s, CUevent e, unsigned flags) {
	if (foreign(s) || !e || flags) return CUDA_ERROR_INVALID_HANDLE;
	for (int i = setting("STANDIN_DROPS_WAITS", 0) ? STREAMS : 0; i < STREAMS; i++) learn(s, i, e->known.ended[i]);
	return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, unsigned shared, CUstream stream, void **params, void **extra) {
	if (!gx || !bx || bx > 1024 || gy * gz * by * bz != 1 || shared || extra) return CUDA_ERROR_INVALID_VALUE;
	task t = {.f = f, .blocks = gx, .threads = bx};
	for (int i = 0; i < PARAMS; i++) t.params[i] = *(uint64_t *)params[i];
	return enqueue(stream, t);
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned n, CUjit_option *options, void **values) {
	if (!current) return CUDA_ERROR_INVALID_CONTEXT;
	if (n != 2 || options[0] != CU_JIT_ERROR_LOG_BUFFER || options[1] != CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) return CUDA_ERROR_INVALID_VALUE;
	CUmodule m = *module = calloc(1, sizeof **module);
	for (const char *entry = image; m->count < 2 && (entry = strstr(entry + 1, ".entry "));) {
		CUfunction f = &m->functions[m->count++];
		sscanf(entry, ".entry %31[a-z]", f->name);
		for (const char *param = entry; f->named < PARAMS && (param = strstr(param + 1, ".param .u64 "));) sscanf(param, ".param .u64 %15[a-z_]", f->names[f->named++]);
		char *body = strndup(strchr(entry, '{'), strstr(entry, "\n}") - strchr(entry, '{')), *rest;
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

/* An address that the driver has not handed out is pageable host memory. */
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t n, CUstream s) {
	char *dst = reach(to, n, 1, 0), *src = reach(from, n, 1, 0);
	if (!dst || !src) __atomic_add_fetch(&tally.host_bytes, n, __ATOMIC_RELAXED);
	return enqueue(s, (task){.dst = dst ? dst : (char *)to, .src = src ? src : (char *)from, .n = n});
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) { return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED; }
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
CUresult cuDevicePrimaryCtxRelease(CUdevice d) {
	if (setting("STANDIN_TALLY", 0)) fprintf(stderr, "stand-in: %ld waits, %ld bytes through the host, %ld vectors\n", tally.waits, tally.host_bytes, tally.vectors);
	return current == (CUcontext)(uintptr_t)(d + 1) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}
CUresult cuCtxSetCurrent(CUcontext c) { current = c; return CUDA_SUCCESS; }
CUresult cuGetErrorName(CUresult error, const char **name) { *name = error == CUDA_ERROR_NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : "CUDA_ERROR"; return CUDA_SUCCESS; }
