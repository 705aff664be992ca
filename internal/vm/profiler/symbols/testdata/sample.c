/* The specs of package symbols build this, and know its lines by number. */
volatile int sink;

static inline __attribute__((always_inline)) void inlined(void)
{
	sink = 1;
}

static __attribute__((noinline)) void hidden(void)
{
	sink = 2;
}

void exported(void)
{
	inlined();
	hidden();
	sink = 3;
}

__attribute__((section(".noinstr.text"))) void elsewhere(void)
{
	sink = 4;
}
