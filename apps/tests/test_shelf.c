/* The pages that the flight recorder has taken out. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#include "shelf.h"

static struct shelf shelf;

/* Each page holds ten nanoseconds. */
static void fill(int ring, int64_t from_ns, int64_t until_ns, bool follows_loss)
{
	for (int64_t ns = from_ns; ns < until_ns; ns += 10)
		shelf_add(&shelf, ring, ns, follows_loss && ns == from_ns);
	shelf_extend(&shelf, ring, until_ns);
}

static bool is_whole(struct range window)
{
	struct range rest = window, part;

	return shelf_last_whole_part(&shelf, 0, shelf.ring_count, &rest, &part) &&
	       part.from_ns == window.from_ns && part.until_ns == window.until_ns;
}

static void forget_shelf(void)
{
	free(shelf.pages);
	free(shelf.latest);
}

static void when_it_is_full_the_lesser_windows_go_first(void **state)
{
	static const struct range windows[] = { { 105, 155 }, { 1005, 1055 }, { 505, 595 } };

	(void)state;
	assert_int_equal(shelf_init(&shelf, 16 * getpagesize(), 1, 0), 0);
	shelf.windows = windows;
	shelf.window_count = ARRAY_SIZE(windows);
	fill(0, 0, 5000, false);
	shelf_sort(&shelf);
	assert_true(is_whole(windows[0]) && is_whole(windows[1]));
	assert_false(is_whole(windows[2]));
	forget_shelf();
}

static void a_loss_in_one_ring_is_a_gap_in_all(void **state)
{
	struct range window = { 0, 100 }, part;

	(void)state;
	assert_int_equal(shelf_init(&shelf, 64 * getpagesize(), 2, 0), 0);
	fill(0, 0, 100, false);
	fill(1, 0, 30, false);
	fill(1, 60, 100, true);
	shelf_sort(&shelf);
	assert_true(shelf_last_whole_part(&shelf, 0, 2, &window, &part));
	assert_true(part.from_ns == 60 && part.until_ns == 100);
	assert_true(shelf_last_whole_part(&shelf, 0, 2, &window, &part));
	assert_true(part.from_ns == 0 && part.until_ns == 30);
	assert_false(shelf_last_whole_part(&shelf, 0, 2, &window, &part));
	forget_shelf();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(when_it_is_full_the_lesser_windows_go_first),
		cmocka_unit_test(a_loss_in_one_ring_is_a_gap_in_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
