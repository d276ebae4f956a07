fn main() {
    // `sqlx::migrate!` embeds the files, but cannot notice a new one.
    println!("cargo:rerun-if-changed=../migrations");
}
