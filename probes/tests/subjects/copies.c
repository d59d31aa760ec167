/* Linked into plain.c, this gives its functions the company that a compiler can give them. */
static volatile int sink;

/* What partial inlining leaves beside a function. */
__attribute__((used)) static void body(void) __asm__("descend.part.0");
static void body(void)
{
	sink = 1;
}

static inline __attribute__((always_inline, used)) void prepare(void)
{
	sink = 2;
}

__attribute__((constructor)) static void start(void)
{
	void (*volatile whole)(void) = prepare;

	prepare();
	whole();
}

/* A namesake. */
__attribute__((used)) static void update(void)
{
	sink = 3;
}
