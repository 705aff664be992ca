/*
 * A plug-in for QEMU's emulator. It writes down each block of instructions that
 * QEMU translates and, between two marks, the order in which the blocks run.
 * It knows nothing of kernels or architectures: stream.go reads what it writes.
 *
 * Its arguments are out=PATH, start=HEX and stop=HEX, in that order. The last
 * two are the bytes of the instructions that serve as marks.
 *
 * It includes no header, so that it builds the same on any system. It expects
 * the emulated CPUs to take turns, as they do on the instruction clock.
 */
typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long u64;

int open(const char *path, int flags, ...);
long write(int fd, const void *data, u64 size);
void *memcpy(void *to, const void *from, u64 size);
int memcmp(const void *a, const void *b, u64 size);
int sscanf(const char *text, const char *format, ...);

struct info { const char *target; int oldest_version, version; };
typedef void callback(u32 cpu, u64 value);
/* These two have taken data since version 7. Before that, QEMU does not look at it. */
void qemu_plugin_register_vcpu_tb_trans_cb(u64 id, void (*)(void *, void *), void *data);
void qemu_plugin_register_flush_cb(u64 id, void (*)(void), void *data);
void qemu_plugin_register_vcpu_tb_exec_cb(void *block, callback *, int flags, u64 value);
void qemu_plugin_register_vcpu_insn_exec_cb(void *insn, callback *, int flags, u64 value);
u64 qemu_plugin_tb_n_insns(void *block);
void *qemu_plugin_tb_get_insn(void *block, u64 index);
u64 qemu_plugin_insn_vaddr(void *insn);
u64 qemu_plugin_insn_haddr(void *insn);
u64 qemu_plugin_insn_size(void *insn);
/* Up to version 2 it takes one argument and returns the bytes. Later it copies them. */
void *qemu_plugin_insn_data(void *insn, void *to, u64 size);

/* No one version suits every QEMU, so plugin.go writes one over this constant. */
int qemu_plugin_version = 0x7665726b;

/* A word of the stream is one of these, or else the number of a block that began to run. */
enum { TRANSLATED = -1, LEFT_EARLY = -2, FORGOTTEN = -3, SWITCHED = -4 };

/*
 * QEMU 10 and 11 tell a callback of the CPU that translated its block, and not of the one
 * that runs it. But translated code keeps the running CPU's address in this register.
 */
#ifdef __x86_64__
register u64 running_cpu asm("rbp");
#else
register u64 running_cpu asm("x19");
#endif

static struct mark { u8 bytes[16]; u64 size; } start, stop;
static u8 buffer[1 << 16];
static u64 used, blocks;
static u32 running;
static int out, version, recording, unfinished;

static void flush(void)
{
	for (long done = 0, n; done < (long)used; done += n > 0 ? n : 0)
		n = write(out, buffer + done, used - done);
	used = 0;
}

static inline void put(const void *data, u64 size)
{
	if (used + size > sizeof buffer)
		flush();
	__builtin_memcpy(buffer + used, data, size);
	used += size;
}

static inline void put_word(u32 word) { put(&word, sizeof word); }

/* The value is the block's number, doubled, plus 1 if ran_last will follow. */
static void ran(u32 cpu, u64 value)
{
	if (!recording)
		return;
	if (unfinished)
		put_word(LEFT_EARLY);
	cpu = running_cpu;
	if (cpu != running) {
		put_word(SWITCHED);
		put_word(cpu);
		running = cpu;
	}
	put_word(value >> 1);
	unfinished = value & 1;
}

static void ran_last(u32 cpu, u64 value) { unfinished = 0; }

static void ran_start(u32 cpu, u64 value)
{
	recording = 1;
	ran(cpu, value);
}

static void ran_stop(u32 cpu, u64 value)
{
	ran(cpu, value);
	recording = 0;
	flush();
}

static int is(const struct mark *mark, const u8 *bytes, u64 size)
{
	return size == mark->size && !memcmp(bytes, mark->bytes, size);
}

static void translated(void *first, void *second)
{
	void *block = version < 7 ? second : first;
	u64 count = qemu_plugin_tb_n_insns(block);
	void *insn = qemu_plugin_tb_get_insn(block, 0);
	u64 head[] = { qemu_plugin_insn_vaddr(insn), qemu_plugin_insn_haddr(insn), count };
	callback *begin = ran;

	put_word(TRANSLATED);
	put(head, sizeof head);
	for (u64 i = 0; i < count; i++) {
		u8 copy[32], *bytes, size;

		insn = qemu_plugin_tb_get_insn(block, i);
		size = qemu_plugin_insn_size(insn);
		bytes = qemu_plugin_insn_data(insn, copy, sizeof copy);
		if (version > 2)
			bytes = copy;
		put(&size, 1);
		put(bytes, size);
		begin = is(&start, bytes, size) ? ran_start : is(&stop, bytes, size) ? ran_stop : begin;
	}
	qemu_plugin_register_vcpu_tb_exec_cb(block, begin, 0, blocks++ << 1 | (count > 1));
	if (count > 1)
		qemu_plugin_register_vcpu_insn_exec_cb(insn, ran_last, 0, 0);
}

static void forgotten(void)
{
	put_word(FORGOTTEN);
	blocks = 0;
}

static void parse(struct mark *mark, const char *hex)
{
	while (mark->size < sizeof mark->bytes && sscanf(hex + 2 * mark->size, "%2hhx", mark->bytes + mark->size) == 1)
		mark->size++;
}

int qemu_plugin_install(u64 id, const struct info *info, int argc, char **argv)
{
	if (argc != 3)
		return 1;
	version = info->version;
	out = open(argv[0] + sizeof "out", 1 /* O_WRONLY */);
	parse(&start, argv[1] + sizeof "start");
	parse(&stop, argv[2] + sizeof "stop");
	qemu_plugin_register_vcpu_tb_trans_cb(id, translated, 0);
	qemu_plugin_register_flush_cb(id, forgotten, 0);
	return out < 0;
}
