use crate::common::*;
use psigan::Maps;

#[test]
fn compare_exits_with_its_verdict() {
    let desk = Desk::new();
    desk.run(0, "lognormal --like slabs.h5 --seed 1 -o lognormal.h5");
    assert!(
        desk.run(1, "compare lognormal.h5 --reference slabs.h5 --json verdict.json")
            .contains("paired map by map")
    );
    let verdict = desk.json("verdict.json");
    let of = |key: &str| {
        verdict["statistics"].as_array().unwrap().iter().find(|row| row["key"] == key).unwrap()["verdict"]
            .clone()
    };
    assert_eq!(
        [verdict["verdict"].clone(), of("pixel_counts"), of("peak_counts"), of("power")],
        ["fail", "fail", "fail", "pass"]
    );

    slabs().select(0..36).unwrap().write(desk.path("first.h5")).unwrap();
    slabs().select(36..72).unwrap().write(desk.path("second.h5")).unwrap();
    let printed = desk.run(3, "compare first.h5 --reference second.h5");
    assert!(
        ["not paired", "in 6 independent groups", "maps would settle it"]
            .iter()
            .all(|words| printed.contains(words)),
        "{printed}"
    );

    slabs()
        .derive(|_, truth| Ok(map([64, 64], truth.values().iter().map(|value| 0.997 * value).collect())))
        .write(desk.path("near.npy"))
        .unwrap();
    assert!(desk.run(0, "compare near.npy --reference slabs.h5 --box-size 125 --paired").contains("17 pass"));
}

#[test]
fn stored_statistics_serve_as_the_reference() {
    let desk = Desk::new();
    desk.run(0, "lognormal --like slabs.h5 --seed 1 -o lognormal.h5");
    desk.run(0, "measure slabs.h5 --json slabs.json --csv slabs.csv");
    desk.run(1, "compare lognormal.h5 --reference slabs.h5 --json from_maps.json");
    desk.run(1, "compare lognormal.h5 --reference slabs.json --json from_json.json --report page");
    assert_eq!(desk.json("from_maps.json")["statistics"], desk.json("from_json.json")["statistics"]);
    let power = &desk.json("slabs.json")["power"];
    assert!(["k", "mean", "error"].iter().all(|key| power[key].as_array().unwrap().len() == 45));
    assert!(
        desk.text("slabs.csv")
            .contains(&format!("\npower,3,{},{},{}\n", power["k"][3], power["mean"][3], power["error"][3]))
    );
}

#[test]
fn groups_widen_the_errors_of_correlated_maps_and_one_group_is_resampled() {
    let desk = Desk::new();
    slabs().select((0..32).map(|index| index / 4 * 6)).unwrap().write(desk.path("repeated.npy")).unwrap();
    slabs().select((0..8).map(|index| index * 6)).unwrap().write(desk.path("once.npy")).unwrap();
    desk.write("labels.txt", (0..32).map(|index| format!("{}\n", index / 4)).collect::<String>());
    let errors = ["once.npy", "repeated.npy --groups labels.txt", "repeated.npy"].map(|maps| {
        desk.run(0, &format!("measure {maps} --box-size 125 --json out.json"));
        desk.json("out.json")["power"]["error"][10].as_f64().unwrap()
    });
    assert!((errors[1] / errors[0] - 1.0).abs() < 1e-9 && errors[2] < 0.5 * errors[0], "{errors:?}");
    slabs().select(0..6).unwrap().write(desk.path("box.h5")).unwrap();
    assert!(desk.run(1, "compare box.h5 --reference box.h5").contains("its slabs are resampled"));
}

#[test]
fn the_page_stands_alone_and_keeps_names_as_text() {
    let (desk, name) = (Desk::new(), "<b>&\"x.h5");
    desk.run(0, &format!("lognormal --like slabs.h5 --seed 1 -o {name}"));
    desk.run(1, &format!("compare {name} --reference slabs.h5 --report page"));
    for figure in ["maps", "statistics", "judged", "scatter"] {
        let svg = desk.text(&format!("page/{figure}.svg"));
        assert!(
            desk.read(&format!("page/{figure}.png")).starts_with(b"\x89PNG")
                && svg.contains("&lt;b&gt;&amp;")
                && desk.text("page/index.html").contains(&svg)
        );
    }
    let page = desk.text("page/index.html");
    assert!(
        !page.contains("<b>")
            && !page.contains("src=")
            && page.matches("href=").count() == page.matches("href=\"data:").count()
    );
}

#[test]
fn without_a_seed_each_call_differs_and_records_the_one_it_drew() {
    let desk = Desk::new();
    desk.run(0, "power --redshift 1 -o pk.txt");
    let draw = |name: &str, seed: &str| {
        let printed = desk.run(
            0,
            &format!(
                "lognormal --power pk.txt --depth 62.5 --pixels 65 --count 2 --box-size 250 {seed} -o {name}"
            ),
        );
        let maps = Maps::read(desk.path(name)).unwrap();
        assert!(printed.contains(&format!("seed {}", maps.about.seed.unwrap().0)));
        maps
    };
    let (first, second) = (draw("first.h5", ""), draw("second.h5", ""));
    assert!(
        pixels(&first) != pixels(&second)
            && pixels(&first)
                == pixels(&draw("again.h5", &format!("--seed {}", first.about.seed.unwrap().0)))
    );
}

#[test]
fn blank_and_tiny_maps_are_judged_without_a_nan() {
    let desk = Desk::new();
    desk.write("blank.npy", npy_f32(&[72, 64, 64], &[0.0; 72 * 4096]));
    assert!(
        !desk.run(1, "compare blank.npy --reference slabs.h5 --box-size 125 --report blank").contains("NaN")
    );
    desk.run(0, "compare blank.npy --reference blank.npy --box-size 125 --report blank");
    desk.write("tiny.npy", npy_f32(&[4, 4], &gaussian([4, 4], 0.1, 0.0, 1)));
    let printed = desk.run(3, "compare tiny.npy --reference tiny.npy --box-size 8 --report tiny");
    assert!(printed.contains("not scored") && !printed.contains("NaN"), "{printed}");
}

#[test]
#[cfg(feature = "nn")]
fn the_docs_way_from_nothing_to_a_verdict_runs() {
    let (desk, page) = (Desk::new(), include_str!("../../docs/commands.md"));
    let script = page.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    for line in
        script.replace("psigan ", "").replace("fixtures/", "").replace("--steps 300", "--steps 2").lines()
    {
        desk.run(i32::from(line.starts_with("compare")), line);
    }
    assert!(desk.text("verdict/index.html").contains("paired map by map"));
}
