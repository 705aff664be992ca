package workdir

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("the cache", func() {
	var fills atomic.Int32
	BeforeEach(func() {
		fills.Store(0)
		GinkgoT().Setenv("KVMBENCH_CACHE", GinkgoT().TempDir())
	})
	get := func(refresh bool, failure error) (string, error) {
		return Cached(context.Background(), "arch/entry", refresh, func(dir string) error {
			fills.Add(1)
			return errors.Join(os.WriteFile(filepath.Join(dir, "part"), []byte("whole"), 0o644), failure)
		})
	}

	It("is filled once by runs that start together", func() {
		var runs sync.WaitGroup
		for range 4 {
			runs.Go(func() {
				defer GinkgoRecover()
				Expect(get(false, nil)).To(BeADirectory())
			})
		}
		runs.Wait()
		Expect(fills.Load()).To(BeEquivalentTo(1))
	})

	It("is filled again after a failed fill, or when a file was cut short", func() {
		Expect(get(false, errors.New("offline"))).Error().To(MatchError("offline"))
		dir, err := get(false, nil)
		Expect(err).NotTo(HaveOccurred())
		Expect(os.Truncate(filepath.Join(dir, "part"), 2)).To(Succeed())
		Expect(get(false, nil)).To(Equal(dir))
		Expect(os.ReadFile(filepath.Join(dir, "part"))).To(BeEquivalentTo("whole"))
	})

	It("is filled again after damage that keeps the size and the time", func() {
		dir, err := get(false, nil)
		Expect(err).NotTo(HaveOccurred())
		info, err := os.Stat(dir + "/part")
		Expect(err).NotTo(HaveOccurred())
		Expect(errors.Join(os.WriteFile(dir+"/part", []byte("whale"), 0o644), os.Chtimes(dir+"/part", time.Time{}, info.ModTime()))).To(Succeed())
		Expect(get(false, nil)).To(Equal(dir))
		Expect(os.ReadFile(dir + "/part")).To(BeEquivalentTo("whole"))
	})

	It("leaves an entry that is in use as it is, and removes it at a later refresh", func(ctx SpecContext) {
		refresh := func(text string) string {
			dir, err := Cached(ctx, "arch/entry", true, func(dir string) error { return os.WriteFile(dir+"/part", []byte(text), 0o644) })
			Expect(err).NotTo(HaveOccurred())
			Expect(os.ReadFile(dir + "/part")).To(BeEquivalentTo(text))
			return dir
		}
		first := refresh("one")
		Expect(refresh("one")).To(Equal(first))
		second := refresh("two")
		Expect(os.ReadFile(first + "/part")).To(BeEquivalentTo("one"))
		Expect(get(false, errors.New("offline"))).To(Equal(second))
		release(first)
		release(second)
		Expect(refresh("three")).To(Equal(first))
		Expect(second).NotTo(BeADirectory())
	})

	It("keeps an entry whose refresh fails", func() {
		Expect(get(false, nil)).Error().NotTo(HaveOccurred())
		Expect(get(true, errors.New("offline"))).Error().To(HaveOccurred())
		Expect(get(false, errors.New("offline"))).To(BeADirectory())
	})
})

var _ = Describe("scratch folders", func() {
	It("are removed by a later run only once their owner has gone", func() {
		GinkgoT().Setenv("TMPDIR", GinkgoT().TempDir())
		open := func() *Scratch {
			s, err := NewScratch()
			Expect(err).NotTo(HaveOccurred())
			Expect(os.Chtimes(s.Dir, time.Time{}, time.Now().Add(-time.Hour))).To(Succeed())
			return s
		}
		running, ended := open(), open()
		ended.Leave()
		open().Remove()
		Expect(filepath.Glob(os.TempDir() + "/*")).To(ConsistOf(running.Dir))
		running.Remove()
	})

	It("are left alone if they were carried into a lab, or belong to another machine", func() {
		parent := GinkgoT().TempDir()
		for _, file := range []string{"/s-carried/guest.bin", "/s-foreign/" + ownerName} {
			Expect(errors.Join(os.Mkdir(filepath.Dir(parent+file), 0o755), os.WriteFile(parent+file, []byte("another"), 0o644))).To(Succeed())
		}
		Expect(os.Chtimes(parent+"/s-carried", time.Time{}, time.Unix(0, 0))).To(Succeed())
		Expect(os.Mkdir(parent+"/s-unclaimed", 0o755)).To(Succeed())
		s, err := NewScratchIn(parent, "s-")
		Expect(err).NotTo(HaveOccurred())
		s.Remove()
		Expect(filepath.Glob(parent + "/*")).To(ConsistOf(parent+"/s-carried", parent+"/s-foreign"))
	})
})

var _ = Describe("a file system without locks", func() {
	BeforeEach(func() {
		working := lockNow
		DeferCleanup(func() { lockNow = working })
		lockNow = func(*os.File) error { return syscall.ENOLCK }
		GinkgoT().Setenv("TMPDIR", GinkgoT().TempDir())
		GinkgoT().Setenv("KVMBENCH_CACHE", GinkgoT().TempDir())
	})

	It("lets two runs fill the cache at once, and the entry is whole", func(ctx SpecContext) {
		write := func(dir, name string) error { return os.WriteFile(filepath.Join(dir, name), nil, 0o644) }
		dir, err := Cached(ctx, "entry", false, func(dir string) error {
			Expect(write(dir, "a")).To(Succeed())
			Expect(Cached(ctx, "entry", false, func(dir string) error { return write(dir, "other") })).To(BeADirectory())
			return write(dir, "b")
		})
		Expect(err).NotTo(HaveOccurred())
		Expect(filepath.Glob(dir + "/[a-z]*")).To(ConsistOf(dir+"/a", dir+"/b"))
	}, SpecTimeout(time.Minute))

	It("keeps the scratch folder of a run that may be alive", func() {
		first, err := NewScratch()
		Expect(err).NotTo(HaveOccurred())
		Expect(os.Chtimes(first.Dir, time.Time{}, time.Now().Add(-time.Hour))).To(Succeed())
		Expect(NewScratch()).Error().NotTo(HaveOccurred())
		Expect(first.Dir).To(BeADirectory())
	})
})
