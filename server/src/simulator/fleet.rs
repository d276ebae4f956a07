//! The names that a simulated fleet and its commits are made of.

pub struct Line {
    /// A builder's name is this and a variant.
    pub stem: &'static str,
    pub variants: &'static [&'static str],
    pub projects: &'static [&'static str],
    /// The shortest and longest usual build, in minutes.
    pub minutes: (i64, i64),
}

pub const LINES: [Line; 9] = [
    Line {
        stem: "amdgpu-offload",
        variants: &["ubuntu-24", "rhel-9", "sles-15", "build-only", "flang"],
        projects: &["llvm", "clang", "offload"],
        minutes: (8, 35),
    },
    Line {
        stem: "sanitizer",
        variants: &["x86_64-asan", "x86_64-msan", "x86_64-fuzzer", "aarch64-hwasan", "aarch64-ubsan", "windows"],
        projects: &["llvm", "clang"],
        minutes: (25, 110),
    },
    Line {
        stem: "clang",
        variants: &[
            "x86_64-quick",
            "aarch64-quick",
            "aarch64-2stage",
            "armv7",
            "ppc64le",
            "s390x",
            "riscv64",
            "darwin",
            "windows",
        ],
        projects: &["llvm", "clang"],
        minutes: (6, 70),
    },
    Line {
        stem: "lldb",
        variants: &["x86_64", "aarch64", "arm", "windows"],
        projects: &["llvm", "clang", "lldb"],
        minutes: (12, 40),
    },
    Line {
        stem: "flang",
        variants: &["aarch64-shared", "aarch64-static", "x86_64", "windows"],
        projects: &["llvm", "mlir", "flang"],
        minutes: (15, 50),
    },
    Line {
        stem: "libc",
        variants: &["x86_64", "x86_64-asan", "aarch64", "riscv64"],
        projects: &["libc"],
        minutes: (3, 9),
    },
    Line { stem: "mlir", variants: &["x86_64", "gpu", "s390x"], projects: &["llvm", "mlir"], minutes: (8, 25) },
    Line { stem: "bolt", variants: &["x86_64", "aarch64"], projects: &["llvm"], minutes: (10, 30) },
    Line {
        stem: "lld",
        variants: &["x86_64-quick", "ppc64le", "windows"],
        projects: &["llvm", "lld"],
        minutes: (5, 25),
    },
];

/// A project, its lit suite and one of its directories. The busier a project, the more rows it has.
pub const AREAS: [(&str, &str, &str); 16] = [
    ("llvm", "LLVM", "Analysis"),
    ("llvm", "LLVM", "AMDGPU"),
    ("llvm", "LLVM", "RISCV"),
    ("llvm", "LLVM", "X86"),
    ("llvm", "LLVM", "Vectorize"),
    ("llvm", "LLVM", "InstCombine"),
    ("llvm", "LLVM", "Object"),
    ("clang", "Clang", "Sema"),
    ("clang", "Clang", "Driver"),
    ("clang", "Clang", "Modules"),
    ("mlir", "MLIR", "Affine"),
    ("mlir", "MLIR", "Bufferize"),
    ("lldb", "lldb-shell", "Unwind"),
    ("flang", "Flang", "Lower"),
    ("libc", "libc", "stdlib"),
    ("lld", "lld", "ELF"),
];

pub const ACTIONS: [&str; 8] = ["Speed up", "Tidy", "Extend", "Rework", "Check", "Cache", "Split", "Relax"];
pub const TOPICS: [&str; 12] = [
    "Spill", "Branch", "Atomic", "Pointer", "Template", "Section", "Metadata", "Inline", "Schedule", "Constant",
    "Thread", "Overflow",
];
