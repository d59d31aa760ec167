/* The shared library of plain.c. */
int filter_sample(int value)
{
	static int state;

	return state = (3 * state + value) / 4;
}
