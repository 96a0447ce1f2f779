use crate::common::*;
use psigan::emulator::Row;
use psigan::field::math::dot;
use psigan::nn::Labels;
use psigan::{Cosmology, Emulator, Maps, Seed};

const TABLE: &str = "Omega_m,sigma_8,z,count\n0.3,0.8,0,2\n0.4,0.7,1,0\n0.3,0.8,0,1\n0.2,0.9,0.5,2\n";
const COMMAND: &str = "generate --cosmologies table.csv --pixels 64";

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("table.csv", TABLE);
    desk
}

fn stack(desk: &Desk, name: &str) -> Vec<f32> {
    let reading = psigan::maps::Reading { box_size: Some(125.0), ..Default::default() };
    pixels(&Maps::read_with(desk.path(name), &reading).unwrap())
}

#[test]
fn each_map_is_saved_with_the_labels_and_the_seed_that_make_it_again() {
    let desk = desk();
    desk.run(0, &format!("{COMMAND} --seed 5 -o maps.npy"));
    desk.run(0, &format!("{COMMAND} --seed 5 -o maps.h5"));
    let (maps, labels) =
        (stack(&desk, "maps.npy"), Labels::read_table(desk.path("maps.npy.labels.csv")).unwrap());
    assert!(maps == stack(&desk, "maps.h5") && Maps::read(desk.path("maps.h5")).unwrap().about.mixed);
    let cosmology = Cosmology { omega_m: 0.2, sigma_8: 0.9, ..Cosmology::FIDUCIAL };
    assert_eq!((labels.len(), labels[3], labels[4]), (5, labels[4], Labels { cosmology, redshift: 0.5 }));
    let stored =
        psigan::io::hdf5::Hdf5::open(&desk.path("maps.h5")).unwrap().dataset("labels/omega_m").unwrap();
    assert_eq!(stored.read_doubles(0..5).unwrap(), [0.3, 0.3, 0.3, 0.2, 0.2]);
    let seed = Seed(desk.text("maps.npy.labels.csv").trim().rsplit(',').next().unwrap().parse().unwrap());
    assert!(
        maps[3 * 4096..]
            == pixels(&Emulator::shipped().generate_sized(&cosmology, 0.5, 64, 2, seed).unwrap())
    );
}

#[test]
fn rows_are_independent_unless_they_are_given_the_same_phases() {
    let desk = desk();
    desk.run(0, &format!("{COMMAND} --seed 5 -o apart.npy"));
    desk.run(0, &format!("{COMMAND} --seed 5 --same-phases -o same.h5"));
    let (apart, same) = (stack(&desk, "apart.npy"), stack(&desk, "same.h5"));
    let [a, b] = [0, 2].map(|map| &apart[map * 4096..][..4096]);
    assert!(dot([a, b]).abs() < 0.2 * (dot([a, a]) * dot([b, b])).sqrt());
    assert!(same[..4096] == same[2 * 4096..3 * 4096]);
    assert_eq!(Maps::read(desk.path("same.h5")).unwrap().groups().unwrap(), ["0", "1", "0", "0", "1"]);
}

#[test]
fn shards_make_up_the_whole_and_a_finished_one_is_left_alone() {
    let desk = desk();
    desk.run(0, &format!("{COMMAND} --seed 5 -o whole.npy"));
    let shard = |index: usize, seed: u64| {
        desk.run(0, &format!("{COMMAND} --seed {seed} --shard {index}/3 -o parts/maps.npy"));
        desk.path(&format!("parts/maps.{index}-of-3.npy")).metadata().unwrap().modified().unwrap()
    };
    let written = [0, 1, 2].map(|index| shard(index, 5));
    assert!(stack(&desk, "parts") == stack(&desk, "whole.npy"));
    assert!(shard(1, 5) == written[1] && shard(1, 6) != written[1]);
    std::fs::remove_file(desk.path("parts/maps.1-of-3.npy")).unwrap();
    desk.refuses("measure parts --box-size 125", &["2 shards of maps"]);
    desk.refuses(&format!("{COMMAND} -o whole.npy"), &["are finished"]);
    desk.run(0, "generate --redshift 0 --pixels 64 -o whole.npy");
    assert!(!desk.path("whole.npy.labels.csv").exists());
    desk.refuses(&format!("{COMMAND} --shard 0/3 -o maps.npy"), &["--seed"]);
    desk.refuses(&format!("{COMMAND} --seed 1 --shard 0/6 -o maps.npy"), &["5 maps do not fill 6"]);
}

#[test]
fn a_killed_run_goes_on_to_the_same_maps_and_other_work_is_refused() {
    let desk = desk();
    desk.write("table.csv", "sigma_8 count\n0.8 3\n0.7 2000\n");
    let command = format!("{COMMAND} --redshift 1 -o maps.npy");
    desk.kill_after(&command, "maps.npy.partial/maps.npy");
    let seed = psigan::emulator::Batch::seed_of(&desk.path("maps.npy")).unwrap();
    desk.refuses(&command.replace("--redshift 1", "--redshift 2"), &["unfinished work is for other rows"]);

    // The same state for a short table: two maps counted, and a third that is there but was never flushed.
    desk.write("table.csv", "sigma_8 count\n0.8 3\n0.7 2\n");
    desk.run(0, &format!("{COMMAND} --redshift 1 --seed {} -o whole.npy", seed.0));
    let (whole, settings) = (desk.read("whole.npy"), desk.text("maps.npy.partial/settings.txt"));
    let mut part = whole[..whole.len() - 2 * 16_384 + 100].to_vec();
    part[whole.len() - 4 * 16_384..].fill(0);
    desk.write("maps.npy.partial/settings.txt", settings.replace("2003 maps", "5 maps"));
    desk.write("maps.npy.partial/labels.csv", desk.read("whole.npy.labels.csv"));
    desk.write("maps.npy.partial/maps.npy", &part);
    desk.write("maps.npy.partial/maps.count", "2");
    desk.run(0, &command);
    let (resumed, maps) = (stack(&desk, "maps.npy"), stack(&desk, "whole.npy"));
    // The second was blanked after it was counted, which shows that it is not made again.
    assert!(
        resumed[..4096] == maps[..4096]
            && resumed[4096..8192] == [0.0; 4096]
            && resumed[8192..] == maps[8192..]
    );
    assert!(!desk.path("maps.npy.partial").exists());
}

#[test]
fn every_row_out_of_range_is_listed_and_doubtful_columns_are_refused() {
    let desk = desk();
    for (table, words) in [
        (
            "omega_m,z\n0.3,0\n0.9,0\n0.3,7\nnan,0\n",
            &["3 of the 4", "line 3: omega_m is 0.9", "line 4: z is 7", "line 5"][..],
        ),
        ("omega_m,S8,z\n0.3,0.8,0\n", &["\"S8\", is unknown"]),
        ("omega_m,om,z\n0.3,0.3,0\n", &["repeats"]),
        ("0.3,0.8\n0.3,0.8\n", &["no header"]),
        ("omega_m\n0.3\n", &["--redshift"]),
        ("omega_m,z\nNA,NA\n0.3,0\n0.3,0\n", &["line 2", "not a number"]),
        ("ωm,z\n0.14,0\n", &["\"ωm\", is unknown"]),
        ("# columns: omega_m omega_b h sigma_8 n_s\n0.3 0.05 0.7 0.9 1\n", &["in that order"]),
        ("z,count\n0,1.5\n", &["whole number"]),
        ("z,count\n0,0\n", &["0 maps"]),
        ("z\n", &["no rows"]),
    ] {
        desk.write("table.csv", table);
        desk.refuses(&format!("{COMMAND} -o maps.npy"), words);
    }
    desk.write("table.csv", TABLE);
    desk.refuses(&format!("{COMMAND} --sigma-8 0.7 -o maps.npy"), &["leave out --sigma-8"]);
}

#[test]
fn tables_as_people_save_them_give_the_same_rows() {
    let desk = Desk::new();
    for table in [
        "0.3 0.05 0.7 1 0.8\n0.25 0.05 0.7 1 0.9\n",
        "#Omega_m Omega_b h n_s sigma_8\n0.3 0.05 0.7 1 0.8\n0.25 0.05 0.7 1 0.9\n",
        ",sigma_8,omega_m,omega_b,hubble,n_s\r\n0,0.8,0.3,0.05,0.7,1\r\n\r\n1,0.9,0.25,0.05,0.7,1\r\n",
        "omega_m,omega_b,hubble,sigma_8,n_s,name\n0.3,0.05,0.7,0.8,1,\n0.25,0.05,0.7,0.9,1,\n",
        "omega_m,omega_b,hubble,sigma_8,n_s,name\n0.3,0.05,0.7,0.8,1,fiducial\n0.25,0.05,0.7,0.9,1,\n",
        "# omega_m omega_b hubble sigma_8 n_s\n# made on Monday\n0.3,0.05,0.7,0.8,1\n0.25,0.05,0.7,0.9,1\n",
        "id,omega_m,omega_b,h,sigma_8,n_s,name\nfid,0.3,0.05,0.7,0.8,1,a\n1,0.25,0.05,0.7,0.9,1,b\n",
        "name,omega_m,omega_b,h,sigma_8,n_s\n\"a # 1\",0.3,0.05,0.7,0.8,1\nb,0.25,0.05,0.7,0.9,1 # last\n",
        "My design\nName;Ωm;Ωb;H;NS;σ8\nfirst;0,3;0,05;0,7;1;0,8\nsecond;0,25;0,05;0,7;1;0,9\n",
    ] {
        let rows =
            Row::read_table(desk.write("table.csv", table), [Some(1.0), None, None, None, None, None, None])
                .unwrap();
        let found: Vec<_> = rows.iter().map(|row| (row.labels.to_array(), row.count)).collect();
        assert_eq!(
            found,
            [([1.0, 0.3, 0.05, 0.7, 1.0, 0.8], 1), ([1.0, 0.25, 0.05, 0.7, 1.0, 0.9], 1)],
            "{table}"
        );
    }
}

#[test]
fn shape_noise_goes_with_its_row_and_a_slight_change_of_it_makes_new_maps() {
    let desk = Desk::new();
    desk.write("table.csv", "sigma_8\n0.8\n0.8\n");
    desk.write("maps.h5.partial/notes.txt", "mine");
    let options = "--model convergence --redshift 1 --pixels 64 --seed 1 --shape-noise";
    let made = |name: &str| pixels(&Maps::read(desk.path(name)).unwrap());
    for noise in [0.26, 0.2601] {
        desk.run(0, &format!("generate --cosmologies table.csv --same-phases {options} {noise} -o maps.h5"));
    }
    desk.run(0, &format!("generate --sigma-8 0.8 {options} 0.2601 -o one.h5"));
    assert!(made("maps.h5") == made("one.h5").repeat(2));
    assert_eq!(desk.text("maps.h5.partial/notes.txt"), "mine");
}
