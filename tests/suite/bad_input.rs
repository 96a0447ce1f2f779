use crate::common::*;

fn desk_with(name: &str, change: impl Fn(usize, f32) -> f32) -> Desk {
    let (desk, delta) = (Desk::new(), pixels(&slabs()));
    desk.write(
        name,
        npy_f32(
            &[72, 64, 64],
            &delta.iter().enumerate().map(|(at, &delta)| change(at, delta)).collect::<Vec<_>>(),
        ),
    );
    desk
}

/// Each command that reads maps refuses the file, wherever it is given.
fn all_refuse(desk: &Desk, name: &str, words: &[&str]) {
    let training = cfg!(feature = "nn").then_some("train {} --redshift 0 --steps 1 -o model");
    for line in [
        "measure {} --json out.json",
        "lognormal --like {} -o out.npy",
        "compare {} --reference slabs.h5",
        "compare slabs.h5 --reference {}",
    ]
    .into_iter()
    .chain(training)
    {
        desk.refuses(&(line.replace("{}", name) + " --box-size 125"), &[&[name, "help:"], words].concat());
    }
}

#[test]
fn a_nan_is_named_with_its_map_and_pixel() {
    all_refuse(
        &desk_with("bad.npy", |at, delta| if at == 41 * 4096 + 66 { f32::NAN } else { delta }),
        "bad.npy",
        &["map 41", "[1, 2]", "NaN"],
    );
}

#[test]
fn a_logarithm_passed_as_an_overdensity_is_refused() {
    all_refuse(&desk_with("log.npy", |_, delta| delta.ln_1p()), "log.npy", &["map ", "--field log"]);
}

#[test]
fn a_density_passed_as_an_overdensity_is_refused() {
    for unit in [1.0, 1e-4, 3e10] {
        all_refuse(
            &desk_with("rho.npy", |_, delta| unit * (1.0 + delta)),
            "rho.npy",
            &["map 0", "--field density"],
        );
    }
    desk_with("rho.npy", |_, delta| 8.0 * (1.0 + delta))
        .refuses("measure rho.npy --box-size 125 --field density", &["--mean-density"]);
}

#[test]
fn an_overdensity_passed_as_a_logarithm_is_refused() {
    desk_with("delta.npy", |_, delta| delta)
        .refuses("measure delta.npy --box-size 125 --field log", &["delta.npy", "leave out --field log"]);
}

#[test]
fn truncated_files_are_refused_wherever_they_are_cut() {
    let desk = desk_with("whole.npy", |_, delta| delta);
    desk.write("cut.npy", &desk.read("whole.npy")[..128 + 5 * 4 * 4096 + 100]);
    all_refuse(&desk, "cut.npy", &["truncated in map 5"]);
    for (whole, cut) in [("whole.npy", "cut.npy"), ("slabs.h5", "cut.h5")] {
        let bytes = desk.read(whole);
        for length in [0, 7, 40, 600, bytes.len() / 2, bytes.len() - 1] {
            desk.write(cut, &bytes[..length]);
            desk.refuses(&format!("measure {cut} --box-size 125"), &[cut, "help:"]);
        }
    }
}

#[test]
fn a_negative_density_is_a_finding_in_a_candidate_and_an_error_elsewhere() {
    let desk = desk_with("dip.npy", |at, delta| if at == 3 * 4096 { -1.5 } else { delta });
    let printed = desk.run(1, "compare dip.npy --reference slabs.h5 --box-size 125 --paired");
    assert!(
        printed.contains("Negative density: FAIL (1 of 72")
            && printed.contains("-1.50, in map 3")
            && printed.contains(" 0 fail"),
        "{printed}"
    );
    desk.refuses(
        "compare slabs.h5 --reference dip.npy --box-size 125",
        &["dip.npy: map 3 has values down to -1.50", "--field log"],
    );
}

#[test]
fn shapes_and_scales_that_do_not_fit_are_refused() {
    let desk = Desk::new();
    desk.write("small.npy", npy_f32(&[32, 32], skewed([32, 32], 0.3, -1.0, 1).values()));
    desk.write("line.npy", npy_f32(&[16], &[0.0; 16]));
    desk.write("huge.npy", npy_f32(&[1 << 40, 1 << 20, 1 << 20], &[0.0; 16]));
    desk.write("complex.npy", npy("<c8", false, &[4, 4], [0; 128]));
    desk.write("labels.txt", "a\nb\n");
    slabs().select(0..6).unwrap().write(desk.path("six.h5")).unwrap();
    desk.refuses(
        "compare small.npy --reference slabs.h5 --box-size 125",
        &["small.npy", "32×32", "64×64", "help:"],
    );
    desk.refuses("compare six.h5 --reference slabs.h5 --paired", &["6 maps", "72"]);
    desk.refuses("compare six.h5 --reference slabs.h5 --tolerance 5", &["--tolerance 0.05"]);
    desk.refuses("lognormal --like slabs.h5 --phases six.h5 -o out.npy", &["six.h5", "slabs.h5"]);
    desk.refuses("measure small.npy", &["small.npy", "--box-size"]);
    desk.refuses("measure slabs.h5 --box-size 250", &["125", "250"]);
    desk.refuses("measure slabs.h5 --groups labels.txt", &["labels.txt", "2 group labels"]);
    desk.refuses("measure slabs.h5 --triangles 0.4 0.6 0.8 0.8", &["aliased"]);
    desk.refuses("measure line.npy --box-size 1", &["[16]"]);
    desk.refuses("measure huge.npy --box-size 1", &["huge.npy"]);
    desk.refuses("measure complex.npy --box-size 1", &["c8"]);
    desk.refuses("measure absent.npy --box-size 1", &["absent.npy"]);
    desk.refuses("lognormal --like slabs.h5 -o out.txt", &["out.txt", ".npy or .h5"]);
    desk.refuses("lognormal --like slabs.h5 -o ./slabs.h5", &["input too"]);
}

#[test]
fn a_faulty_table_is_named_by_its_line_or_its_missing_range() {
    let desk = Desk::new();
    for (text, words) in [
        ("0.01 100\n0.1 10\n1 1\n", &["covers k", "2.2"][..]),
        ("0.01 100\n0.1 0\n10 1\n", &["line 2"]),
        ("# k P\n0.01 100\n0.1 nan\n10 1\n", &["line 3", "NaN"]),
        ("0.01 100\n0.1 10\n0.1 11\n10 1\n", &["line 3 repeats"]),
        ("0.01 100\n0.1 ten\n10 1\n", &["line 2", "ten"]),
        ("0.01 oops\n0.1 10\n10 1\n", &["line 1", "oops"]),
        ("0.01\t1,000\n0.1\t10\n10\t1\n", &["line 1", "thousands"]),
        ("", &["0 rows"]),
    ] {
        desk.write("pk.txt", text);
        desk.refuses(
            "lognormal --power pk.txt --depth 62.5 --pixels 64 --box-size 125 -o out.npy",
            &[&["pk.txt"], words].concat(),
        );
    }
    desk.write("pk.txt", "0.01 100\n10 1\n");
    desk.refuses("lognormal --power pk.txt --pixels 64 --box-size 125 -o out.npy", &["--depth"]);
    desk.refuses(
        "lognormal --power pk.txt --depth 62.5 --pixels 100000 --box-size 125 -o out.npy",
        &["16384"],
    );
}

#[test]
fn damaged_or_later_statistics_are_refused() {
    let desk = Desk::new();
    desk.run(0, "measure slabs.h5 --json good.json");
    let good = desk.text("good.json");
    for (text, word) in [
        (good[..good.len() / 2].to_owned(), "truncated"),
        (good.replace("\"format_version\":1", "\"format_version\":2"), "upgrade"),
        (good.replace("\"power\"", "\"other\""), "power"),
    ] {
        desk.write("bad.json", text);
        desk.refuses("compare slabs.h5 --reference bad.json", &["bad.json", word]);
    }
}

#[test]
fn a_failed_write_leaves_the_old_file() {
    let desk = desk_with("bad.npy", |at, delta| if at == 71 * 4096 { f32::INFINITY } else { delta });
    desk.write("out.h5", "precious");
    desk.refuses("lognormal --like bad.npy --box-size 125 -o out.h5", &["map 71"]);
    assert_eq!(desk.text("out.h5"), "precious");
}

#[test]
fn maps_that_are_flattened_or_stacked_along_the_last_axis_are_refused() {
    let (desk, values) = (Desk::new(), pixels(&slabs()));
    desk.write("flat.npy", npy_f32(&[72, 4096], &values));
    desk.refuses("measure flat.npy --box-size 125", &["flat.npy", "reshape"]);
    desk.write(
        "last.npy",
        npy_f32(&[64, 64, 72], &Vec::from_iter((0..values.len()).map(|at| values[at % 72 * 4096 + at / 72]))),
    );
    desk.refuses("measure last.npy --box-size 125", &["last.npy", "moveaxis"]);
}

#[test]
fn a_header_that_would_take_gigabytes_or_hours_is_refused() {
    let desk = Desk::new();
    desk.write("maps.npy", b"\x93NUMPY\x02\x00\x76\xa0\xa0\xa0{'descr'");
    desk.refuses("measure maps.npy --box-size 100", &["claims over 64 kB"]);
    desk.write("maps.npy", [&b"\x93NUMPY\x01\x00\x76\x00"[..], &[b'{'; 0x76]].concat());
    desk.refuses("measure maps.npy --box-size 100", &["nest too deeply"]);
}
