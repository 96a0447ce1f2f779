//! Settings, baselines, labels and the files that CI reads.

use crate::common::*;
use psigan::Maps;
use psigan::field::Map;

/// A desk with `truth.npy`, and stacks of other maps whose power is that many percent too high.
fn desk_with(count: u64, errors: &[u64]) -> Desk {
    let desk = Desk::new();
    let write = |name: &str, first: u64, error: u64| {
        let gain = (1.0 + error as f32 / 100.0).sqrt();
        let scaled = |seed| map([32, 32], gaussian([32, 32], 0.1 * gain, 0.0, seed));
        Maps::new("", (first..first + count).map(scaled).collect::<Vec<Map>>())
            .unwrap()
            .write(desk.path(name))
            .unwrap();
    };
    write("truth.npy", 0, 0);
    (1..).zip(errors).for_each(|(place, &error)| write(&format!("{error}.npy"), place * count, error));
    desk.write("power.toml", "statistics = ['power']");
    desk
}

const AGAINST: &str = "--reference truth.npy --box-size 62.5";

fn keys(desk: &Desk, name: &str) -> Vec<String> {
    desk.json(name)["statistics"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["key"].as_str().unwrap().into())
        .collect()
}

#[test]
fn settings_choose_the_statistics_their_bins_and_their_tolerances() {
    let desk = desk_with(400, &[15]);
    desk.run(1, &format!("compare 15.npy {AGAINST} --config power.toml"));
    desk.write("gate.toml", "statistics = ['power', 'minkowski', 'scatter_power']\nskip = ['minkowski_2']\ntolerance = 0.3\n[tolerances]\npower = 0.2\n[bins]\npixels = 6\nk_range = [0.5, 1.5]");
    desk.run(0, &format!("compare 15.npy {AGAINST} --config gate.toml --json out.json"));
    assert_eq!(keys(&desk, "out.json"), ["power", "minkowski_0", "minkowski_1", "scatter_power"]);
    let rows = &desk.json("out.json")["statistics"];
    assert_eq!([0, 1, 3].map(|row| rows[row]["tolerance"].as_f64().unwrap()), [0.2, 0.3, 0.1]);
    assert!(
        rows[1]["x"].as_array().unwrap().len() == 5
            && rows[0]["x"].as_array().unwrap().iter().all(|k| (0.5..1.5).contains(&k.as_f64().unwrap()))
    );

    desk.run(0, "measure truth.npy --box-size 62.5 --config gate.toml --json truth.json");
    desk.run(
        0,
        "compare 15.npy --reference truth.json --box-size 62.5 --config gate.toml --json stored.json",
    );
    assert_eq!(&desk.json("stored.json")["statistics"], rows);
    for (settings, word) in
        [("statistics = ['peak_counts']", "does not hold peak_counts"), ("[bins]\npixels = 7", "other bins")]
    {
        desk.write("other.toml", settings);
        desk.refuses(
            "compare 15.npy --reference truth.json --box-size 62.5 --config other.toml",
            &["truth.json", word],
        );
    }
}

#[test]
fn an_alarm_holds_back_a_pass_only_if_it_is_required() {
    let desk = desk_with(100, &[0]);
    for (code, key) in
        [(0, "statistics = ['power', 'scatter']"), (3, "statistics = ['power']\nrequire = ['scatter']")]
    {
        desk.write("gate.toml", key);
        desk.run(code, &format!("compare 0.npy {AGAINST} --config gate.toml --tolerance 0.1"));
    }
}

#[test]
fn faulty_settings_are_named() {
    let desk = desk_with(4, &[]);
    for (settings, word) in [
        ("tolerence = 0.1", "tolerence"),
        ("tolerance = 5", "0.05"),
        ("statistics = ['powr']", "powr"),
        ("statistics = []", "no statistic"),
        ("[tolerances]\npower = nan", "NaN"),
        ("[bins]\npeaks = 100000000000", "bins.peaks"),
        ("[bins]\nk_range = [1, 0.5]", "k_range"),
        ("skip = [", "line 1"),
    ] {
        desk.write("gate.toml", settings);
        desk.refuses(&format!("compare truth.npy {AGAINST} --config gate.toml"), &["gate.toml", word]);
    }
}

#[test]
fn a_baseline_lets_a_known_error_through_and_stops_a_larger_one() {
    let desk = desk_with(200, &[20, 20, 10, 35]);
    let against = |code: i32, maps: &str, more: &str| {
        desk.run(code, &format!("compare {maps} {AGAINST} --baseline old.json {more}"))
    };
    desk.run(1, &format!("compare 20.npy {AGAINST} --json old.json"));
    assert!(against(0, "20.npy", "").contains("with no baseline: FAIL"));
    against(0, "10.npy", "");
    assert!(against(1, "35.npy", "--junit out.xml").contains("worse: P(k) went from"));
    assert!(desk.text("out.xml").contains("name=\"power\"><failure"));
    assert!(against(1, "truth.npy", "").contains("Copies of the reference now fails"));

    // A gate that has gone blind must not pass.
    let few = Maps::read_with(
        desk.path("20.npy"),
        &psigan::maps::Reading { box_size: Some(62.5), ..Default::default() },
    )
    .unwrap();
    few.select(0..20).unwrap().write(desk.path("few.npy")).unwrap();
    assert!(against(3, "few.npy", "").contains("the baseline had 200"));
    assert!(against(3, "20.npy", "--config power.toml").contains("which this result does not"));
    desk.write("blind.toml", "skip = ['copies']");
    assert!(against(3, "20.npy", "--config blind.toml").contains("the baseline has repeats, copies"));
    let wild = |index: usize, own: &Map| {
        Ok(map(
            [32, 32],
            own.values().iter().map(|value| value * if index == 0 { 50.0 } else { 1.0 }).collect(),
        ))
    };
    few.derive(wild).write(desk.path("wild.npy")).unwrap();
    let printed = against(1, "wild.npy", "--field overdensity");
    assert!(
        printed.contains("Outlying maps now fails") && printed.contains("cannot tell: the noise in power"),
        "{printed}"
    );
    desk.refuses(&format!("compare 20.npy {AGAINST} --baseline old.json --json old.json"), &["an input too"]);
    desk.refuses(
        "compare 20.npy --reference truth.npy --box-size 100 --baseline old.json",
        &["old.json", "new baseline"],
    );
    desk.refuses(
        &format!("compare 20.npy {AGAINST} --baseline power.toml"),
        &["power.toml", "compare --json"],
    );
}

#[test]
fn an_unchanged_emulator_does_not_regress_when_it_is_drawn_again() {
    use psigan::validate::{Baseline, Outcome};
    let (desk, stack) = (Desk::new(), |first: u64, rms| {
        Maps::new("", (first..first + 24).map(|seed| skewed([32, 32], rms, -1.0, seed)).collect()).unwrap()
    });
    let judged = |trial: u64| {
        Outcome::from(
            psigan::compare(&stack(100 * trial + 100, 0.55), &stack(0, 0.5), psigan::Tolerance::default())
                .unwrap(),
        )
    };
    let regressed = (0..40).filter(|trial| {
        judged(2 * trial).write_json(desk.path("old.json")).unwrap();
        let mut outcome = judged(2 * trial + 1);
        Baseline::read(desk.path("old.json")).unwrap().apply(&mut outcome, 0.0).unwrap();
        outcome.verdict() != psigan::Verdict::Pass
    });
    // At 1%, three of 40 has a chance of 0.8%.
    assert!(regressed.count() < 3);
}

/// Half of `mixed.npy` has 20% too much power and half 17% too little, which cancel.
fn mixed_desk() -> Desk {
    let desk = desk_with(400, &[]);
    let maps = (0..400)
        .map(|seed| map([32, 32], gaussian([32, 32], [0.11, 0.089][seed as usize % 2], 0.0, 1000 + seed)));
    Maps::new("", maps.collect()).unwrap().write(desk.path("mixed.npy")).unwrap();
    desk
}

#[test]
fn errors_that_cancel_are_found_by_judging_each_label_apart_however_the_table_is_saved() {
    let desk = mixed_desk();
    let command = format!("compare mixed.npy {AGAINST} --config power.toml");
    desk.run(0, &command);
    let rows = |row: &dyn Fn(usize, f64) -> String| {
        (0..400).map(|map| row(map, (map % 2) as f64 / 2.0)).collect::<String>()
    };
    let tables = [
        format!("sim,z\n{}", rows(&|map, z| format!("{},{z}\n", map / 4))),
        format!(
            "\u{feff}My labels\r\nZ\tSim\r\n\r\n{}",
            rows(&|map, z| format!("{z:.*}\t{}\r\n", 1 + map % 3, map / 4))
        ),
        format!("# made by numpy\n# sim z\n{}", rows(&|map, z| format!("{}   {z:e} # a comment\n", map / 4))),
        format!(
            "\"sim\";\"z\"\n{}",
            rows(&|map, z| format!("{};{}\n", map / 4, z.to_string().replace('.', ",")))
        ),
    ];
    let results = tables.map(|table| {
        desk.write("labels.csv", table);
        desk.run(1, &format!("{command} --labels labels.csv --json out.json"));
        desk.json("out.json")
    });
    assert!(results.iter().all(|result| *result == results[0]));
    let sets = &results[0]["sets"];
    assert_eq!(
        [&sets[0]["label"], &sets[1]["label"], &sets[0]["verdict"], &sets[1]["verdict"]],
        ["z=0", "z=0.5", "fail", "fail"]
    );
    assert_eq!(sets[0]["candidate"]["groups"], 100);
    desk.run(0, &format!("{command} --labels labels.csv --by z --baseline out.json"));

    desk.refuses(&format!("{command} --labels labels.csv --by omega_m"), &["labels.csv", "omega_m"]);
    for (table, word) in [
        ("z\n".to_owned() + &"0\n".repeat(399), "399 rows"),
        ("0\n".repeat(401), "not a header"),
        ("a\n".repeat(401), "not a header"),
    ] {
        desk.write("wrong.csv", table);
        desk.refuses(&format!("{command} --labels wrong.csv"), &["wrong.csv", word]);
    }
}

#[test]
fn labels_stay_text_in_every_output() {
    let desk = mixed_desk();
    desk.write("labels.txt", "<b>&\"|*\n=1+1\n".repeat(200).replace('|', "_"));
    desk.run(1, &format!("compare mixed.npy {AGAINST} --config power.toml --labels labels.txt --junit out.xml --csv out.csv --markdown out.md --report page"));
    for name in ["out.xml", "page/index.html", "page/set-1/index.html"] {
        assert!(
            desk.text(name).contains("&lt;b&gt;&amp;&quot;") && !desk.text(name).contains("<b>"),
            "{name}"
        );
    }
    assert!(
        desk.text("out.csv").contains("\n'=1+1,power,")
            && desk.text("out.csv").contains("\n\"<b>&\"\"_*\",power,")
    );
    assert!(desk.text("out.md").contains(r#"### \<b\>\&"\_\*: FAIL"#));
}

#[test]
fn the_recipe_in_the_docs_gates_an_emulator() {
    let (desk, page) = (desk_with(300, &[12, 30]), include_str!("../../docs/ci.md"));
    let block = |language: &str| {
        page.split(&format!("```{language}\n"))
            .skip(1)
            .map(|rest| rest.split("```").next().unwrap())
            .collect::<Vec<_>>()
    };
    desk.write("gate.toml", block("toml")[0]);
    std::fs::rename(desk.path("truth.npy"), desk.path("nbody.npy")).unwrap();
    let run = |step: usize, maps: &str, code: i32| {
        desk.write("emulated.npy", desk.read(maps));
        desk.run(code, &block("sh")[step].replace("\\\n", "").replace("psigan ", "").replace("250", "62.5"))
    };
    assert_eq!(block("sh").len(), 5);
    run(1, "12.npy", 0);
    run(2, "12.npy", 1);
    assert!(desk.text("gate.md").contains("**FAIL") && desk.text("gate.xml").contains("<failure"));
    run(3, "12.npy", 1);
    run(4, "12.npy", 0);
    run(4, "30.npy", 1);
}
