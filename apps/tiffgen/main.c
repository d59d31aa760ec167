/* Writes a square TIFF of random pixels, row by row, again and again, and times each image. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "app.h"
#include "files.h"
#include "output.h"

#define SOFTWARE "wcrt tiffgen"
#define CHANNELS 3
#define RING_DEPTH 8
#define RING_GATHER_BYTES (256 * 1024)

static int64_t side = 1024, runs = 25, seed = 1, gather_bytes = -1;
static const char *path = "tiffgen.tif";
static bool durable, overwrite;
static int io;

static struct output output;
static uint64_t *row;

static const char *const io_names[] = { "sync", "ring-per-write", "uring", NULL };
static const struct engine_ops *const engines[] = { &engine_sync, &engine_ring_per_write,
						    &engine_uring };

static const struct option_spec options[] = {
	ENGINE("io", &io, io_names, "plain writes, a new ring for each, or one ring for all"),
	REMEDY("io-uring", "io_uring", "io=uring", ""),
	COUNT("side", &side, 1, 32768, "pixels along each edge"),
	COUNT("runs", &runs, 1, 10000000, "how many images"),
	COUNT("seed", &seed, 0, INT64_MAX, "decides the pixels"),
	SIZE("gather", &gather_bytes, 0, 64 << 20,
	     "join writes up to this size; unset, 256K with uring, else none"),
	FLAG("durable", &durable, "an image ends with fsync"),
	TEXT("file", &path, "PATH", "each image replaces the last"),
	FLAG("overwrite", &overwrite, "replace a file that tiffgen did not create"),
	{ 0 },
};

static bool describe(TIFF *tiff)
{
	return TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, (uint32_t)side) &&
	       TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, (uint32_t)side) &&
	       TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, CHANNELS) &&
	       TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, 8) &&
	       TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_RGB) &&
	       TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) &&
	       TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, 1) && /* so each row is one write */
	       TIFFSetField(tiff, TIFFTAG_SOFTWARE, SOFTWARE);
}

static size_t words_in_row(void)
{
	return (side * CHANNELS + sizeof(*row) - 1) / sizeof(*row);
}

PROBE_POINT bool write_image(uint64_t state)
{
	TIFF *tiff = output_create(&output);
	bool ok = tiff && describe(tiff);

	for (int64_t y = 0; ok && y < side; y++) {
		for (size_t i = 0, words = words_in_row(); i < words; i++)
			row[i] = next_random(&state);
		ok = TIFFWriteScanline(tiff, row, y, 0) == 1;
	}
	output.failed |= !ok;
	return !output_finish(&output, tiff, durable);
}

static bool is_ours(void)
{
	TIFF *tiff = TIFFOpen(path, "r");
	const char *software;
	bool ours = tiff && TIFFGetField(tiff, TIFFTAG_SOFTWARE, &software) &&
		    !strcmp(software, SOFTWARE);

	if (tiff)
		TIFFClose(tiff);
	return ours;
}

static int check_path(void)
{
	struct stat status;

	if (lstat(path, &status))
		return errno == ENOENT ? 0 : cannot_write(path);
	if (!S_ISREG(status.st_mode))
		return stop_because("%s is not a plain file (choose another --file)", path);
	if (status.st_size && !overwrite && !is_ours())
		return stop_because(
			"tiffgen did not create %s, and will not replace it (choose another --file, or pass --overwrite)",
			path);
	return 0;
}

/* Not by O_TRUNC: ext4 starts to write a truncated file back when it is closed. */
static int remove_image(void)
{
	return unlink(path) && errno != ENOENT ? cannot_write(path) : 0;
}

/* An empty file, so that a bad path fails before the run, and the recorder can see its device. */
static int claim_path(void)
{
	if (check_path() || remove_image())
		return -1;
	return mknod(path, S_IFREG | 0666, 0) ? cannot_write(path) : 0;
}

static struct stream *open_table(void)
{
	struct table_spec spec = {
		.name = "images",
		.measures = durable ? "time to write an image durably" : "time to write an image",
		.expected_rows = runs,
		.columns = {
			{ "status", COLUMN_STATUS, NULL },
			{ "bytes", COLUMN_COUNTER, NULL },
			{ "writes", COLUMN_COUNTER, "writes that libtiff asked for" },
			{ "syscalls", COLUMN_COUNTER, "system calls made for those writes" },
		},
	};

	return recorder_stream(recorder_table(&spec), min64(runs, 1 << 16));
}

static void *tiffgen_thread(void *unused)
{
	struct stream *stream = open_table();

	output.engine = (struct engine){
		.ops = engines[io],
		.path = path,
		.writing = true,
		.depth = RING_DEPTH,
		.buffer_bytes = gather_bytes,
	};
	row = allocate(words_in_row() * sizeof(*row));
	must(stream && row && !engine_open(&output.engine) && !claim_path());
	app_start(path);

	for (int64_t run = 0; run < runs && !stopping() && !remove_image(); run++) {
		int64_t start_ns = now_ns();
		bool ok = write_image((uint64_t)seed + run);

		stream_put(stream,
			   (int64_t[]){ start_ns, now_ns() - start_ns, ok ? SPAN_DONE : SPAN_FAILED,
					output.size, output.writes, output.engine.syscalls });
	}
	engine_close(&output.engine);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	app.policy = POLICY_BY_PRIORITY; /* with plain writes it never sleeps */
	options_add(options);
	app_parse(argc, argv, "tiffgen", "Times libtiff writing random images in three ways.");
	if (gather_bytes < 0)
		gather_bytes = engines[io] == &engine_uring ? RING_GATHER_BYTES : 0;
	app_prepare();
	/* Our own message names the cause, which libtiff does not know. */
	TIFFSetErrorHandler(NULL);
	TIFFSetWarningHandler(NULL);
	must(!rt_spawn(&thread, "tiffgen_thread", "task", &app.task, tiffgen_thread, NULL));
	pthread_join(thread, NULL);
	return app_finish();
}
