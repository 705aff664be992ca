/* A VMM whose guest writes to a port 2,000 times, and halts. */
#include <fcntl.h>
#include <linux/kvm.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

static volatile int written;

__attribute__((noinline)) static void handle_port(struct kvm_run *run)
{
	if (run->io.port != 0x80)
		written = -1;
	written++;
}

int main(void)
{
	static const unsigned char code[] = {0xb9, 0xd0, 0x07, 0xe6, 0x80, 0xe2, 0xfc, 0xf4};
	int vm = ioctl(open("/dev/kvm", O_RDWR), KVM_CREATE_VM, 0);
	char *memory = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct kvm_userspace_memory_region region = {.guest_phys_addr = 0xfffff000, .memory_size = 4096, .userspace_addr = (long)memory};
	struct kvm_run *run;
	int vcpu;

	memcpy(memory + 0xff0, code, sizeof(code));
	ioctl(vm, KVM_SET_USER_MEMORY_REGION, &region);
	vcpu = ioctl(vm, KVM_CREATE_VCPU, 0);
	run = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, vcpu, 0);
	while (ioctl(vcpu, KVM_RUN, 0) == 0 && run->exit_reason == KVM_EXIT_IO)
		handle_port(run);
	return written != 2000;
}
