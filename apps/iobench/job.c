#include "job.h"

#include <stdio.h>

#include "app.h"
#include "copy.h"
#include "data.h"
#include "files.h"
#include "units.h"

enum { UNSET = -1 };
enum pattern { RANDREAD, READ, RANDWRITE, WRITE };

struct job job = {
	.path = "iobench.out",
	.size = 128 << 20,
	.block = 4096,
	.depth = 64,
	.seed = 1,
	.cache = CACHE_UNSET,
};

static int engine = UNSET, pattern = UNSET, copy = UNSET;
static const char *worker_cpus;

static const char *const engine_names[] = { "sync", "uring", "libaio", "posixaio", "mmap", NULL };
static const struct engine_ops *const engines[] = {
	&engine_sync, &engine_uring, &engine_libaio, &engine_posixaio, &engine_mmap,
};
static const char *const copy_names[] = { "readwrite", "sendfile", "splice", NULL };
static const struct engine_ops *const copiers[] = { &copy_readwrite, &copy_sendfile, &copy_splice };
static const char *const patterns[] = { "randread", "read", "randwrite", "write", NULL };
static const char *const caches[] = { "warm", "cold", NULL };

static const struct option_spec options[] = {
	ENGINE("engine", &engine, engine_names, "unset, sync"),
	REMEDY("io-uring", "io_uring", "engine=uring", "copy"),
	CHOICE("pattern", &pattern, patterns, "unset, randread"),
	CHOICE("copy", &copy, copy_names, "copy the file, instead of --engine and --pattern"),
	TEXT("file", &job.path, "PATH", "a file or block device; made if it is missing"),
	TEXT("to", &job.copy_path, "PATH", "where --copy writes; unset, the file's name + .copy"),
	SIZE("size", &job.size, STAMP_BYTES, INT64_C(1) << 44, "how much of the file to use"),
	SIZE("block", &job.block, STAMP_BYTES, 64 << 20, "bytes in an operation"),
	COUNT("depth", &job.depth, 1, 4096, "operations outstanding; sync and mmap reach 1"),
	COUNT("batch", &job.batch, 1, 4096, "completions to wait for; unset, a quarter of --depth"),
	COUNT("operations", &job.operations, 1, INT64_C(1) << 40, "unset, every block once"),
	DURATION("duration", &job.duration_ns, MS, 365 * DAY, "how long, instead of --operations"),
	COUNT("seed", &job.seed, 0, INT64_MAX, "decides the order and the data"),
	CHOICE("cache", &job.cache, caches, "the page cache at the start; unset, warm"),
	FLAG("direct", &job.direct, "O_DIRECT: go round the page cache"),
	FLAG("sync", &job.sync, "O_SYNC: a write ends when it is durable"),
	FLAG("sparse", &job.sparse, "write into holes, so that allocation is measured too"),
	FLAG("register-file", &job.ring.register_file, "io_uring: register the file"),
	FLAG("register-buffers", &job.ring.register_buffers, "io_uring: register the buffers"),
	FLAG("sqpoll", &job.ring.sqpoll, "io_uring: a kernel thread polls for submissions"),
	FLAG("iopoll", &job.ring.iopoll, "io_uring: poll the device; an SD card cannot"),
	TEXT("worker-cpu", &worker_cpus, "LIST",
	     "io_uring: where its threads run; unset, anywhere"),
	FLAG("verify", &job.verify, "check every byte that is read or written"),
	FLAG("overwrite", &job.overwrite, "allow writing to what iobench did not create"),
	FLAG("count-syscalls", &job.count_syscalls,
	     "have the kernel count them, as posixaio needs; slows each a little"),
	{ 0 },
};

static int settle_copy(void)
{
	static char path[PATH_MAX];

	if (engine != UNSET || pattern != UNSET)
		return stop_because("--copy replaces --engine and --pattern (leave them out)");
	if (job.direct || job.sparse)
		return stop_because(
			"--copy fills a new file through the page cache (leave out --direct and --sparse)");
	if (!job.copy_path) {
		snprintf(path, sizeof(path), "%s.copy", job.path);
		job.copy_path = path;
	}
	job.copying = true;
	job.ops = copiers[copy];
	return 0;
}

static int settle_engine(void)
{
	engine = max64(engine, 0);
	pattern = max64(pattern, RANDREAD);
	job.ops = engines[engine];
	job.writing = pattern == RANDWRITE || pattern == WRITE;
	job.random = pattern == RANDWRITE || pattern == RANDREAD;
	if (job.copy_path)
		return stop_because("--to names a copy (add --copy, or leave it out)");
	if (!job.writing && (job.sync || job.sparse))
		return stop_because(
			"--sync and --sparse are for writes (pass --pattern write or randwrite)");
	if (job.direct && job.ops == &engine_mmap)
		return stop_because("mmap always uses the page cache (leave out --direct)");
	return 0;
}

static int settle_ring(void)
{
	static cpu_set_t cpus;
	struct ring_options *ring = &job.ring;

	if (job.ops != &engine_uring && (ring->register_file || ring->register_buffers ||
					 ring->sqpoll || ring->iopoll || worker_cpus))
		return stop_because(
			"--register-file, --register-buffers, --sqpoll, --iopoll and --worker-cpu are io_uring's (pass --engine uring)");
	if (ring->iopoll && !job.direct)
		return stop_because("--iopoll works only with O_DIRECT (add --direct)");
	cpus = app_helper(0, worker_cpus, cpus_except(&app.task.cpus)).cpus;
	ring->worker_cpus = worker_cpus ? &cpus : NULL;
	while (!CPU_ISSET(ring->sqpoll_cpu, &cpus))
		ring->sqpoll_cpu++;
	return 0;
}

static int settle_amounts(void)
{
	job.blocks = job.size / job.block;
	if (job.direct && job.block % 512)
		return stop_because(
			"O_DIRECT moves whole sectors, and --block %lld is not a multiple of 512 (try 4K)",
			(long long)job.block);
	if (job.size % job.block)
		return stop_because(
			"--size %lld is not a multiple of --block %lld (try --size %lld)",
			(long long)job.size, (long long)job.block,
			(long long)(max64(job.blocks, 1) * job.block));
	if (job.blocks > UINT32_MAX)
		return stop_because("%s has too many blocks of %s (choose a larger --block)",
				    format_size(job.size).text, format_size(job.block).text);
	if (job.operations && job.duration_ns)
		return stop_because("--operations and --duration both set the length (give one)");
	if (job.batch > job.depth)
		return stop_because("--batch is more than --depth (make it %lld or less)",
				    (long long)job.depth);
	if (!job.duration_ns && !job.operations)
		job.operations = job.blocks;
	job.batch = job.batch ?: max64(job.depth / 4, 1);
	return 0;
}

static int settle_cache(void)
{
	bool must_be_cold = job.direct || job.sparse;

	if (must_be_cold && job.cache == CACHE_WARM)
		return stop_because(
			"--direct and --sparse start from a cold cache (leave out --cache)");
	if (job.cache == CACHE_UNSET)
		job.cache = must_be_cold ? CACHE_COLD : CACHE_WARM;
	if (job.cache == CACHE_WARM || (job.direct && !job.sparse))
		return 0;
	if (job.operations > job.blocks && job.sparse)
		return stop_because("a second pass would find no holes (raise --size)");
	if (job.operations > job.blocks)
		return stop_because(
			"a second pass would find the cache warm (raise --size, or pass --direct)");
	job.operations = job.operations ?: job.blocks; /* --duration may still end it sooner */
	return 0;
}

void job_parse(int argc, char **argv)
{
	app.policy = POLICY_BY_PRIORITY; /* from the page cache it never sleeps */
	options_add(options);
	app_parse(argc, argv, "iobench", "Times every read or write of one I/O engine.");
	must(!(copy == UNSET ? settle_engine() : settle_copy()));
	must(!settle_ring() && !settle_amounts() && !settle_cache());
}
