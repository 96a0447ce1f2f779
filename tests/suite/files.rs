use crate::common::*;
use half::f16;
use psigan::Maps;
use psigan::cosmology::PowerTable;
use psigan::maps::{Field, Reading, read_labels};
use psigan::stats::{Binning, Bins, Statistics};

fn reading(field: Option<Field>) -> Reading {
    Reading { box_size: Some(125.0), field, ..Reading::default() }
}

#[test]
fn every_float_type_byte_order_and_memory_order_gives_the_same_maps() {
    let desk = Desk::new();
    let values: Vec<f32> =
        gaussian([3 * 8, 12], 0.2, 0.0, 1).into_iter().map(|value| f16::from_f32(value).to_f32()).collect();
    let by_column: Vec<f32> =
        (0..values.len()).map(|at| values[at % 3 * 96 + at / 3 % 8 * 12 + at / 24]).collect();
    for (size, order, fortran) in [2, 4, 8]
        .into_iter()
        .flat_map(|size| ["<", ">"].map(|order| (size, order)))
        .flat_map(|(size, order)| [(size, order, false), (size, order, true)])
    {
        let bytes = if fortran { &by_column } else { &values }.iter().flat_map(|&value| {
            let mut bytes = match size {
                2 => f16::from_f32(value).to_le_bytes().to_vec(),
                4 => value.to_le_bytes().to_vec(),
                _ => f64::from(value).to_le_bytes().to_vec(),
            };
            if order == ">" {
                bytes.reverse();
            }
            bytes
        });
        let path = desk.write("maps.NPY", npy(&format!("{order}f{size}"), fortran, &[3, 8, 12], bytes));
        assert_eq!(
            pixels(&Maps::read_with(path, &reading(None)).unwrap()),
            values,
            "{order}f{size}, Fortran order: {fortran}"
        );
    }
    for shape in [&[24, 12][..], &[3, 1, 8, 12], &[3, 8, 12, 1]] {
        assert_eq!(
            pixels(
                &Maps::read_with(desk.write("maps.npy", npy_f32(shape, &values)), &reading(None)).unwrap()
            ),
            values
        );
    }
}

#[test]
fn logarithms_and_densities_become_the_same_overdensity() {
    let (desk, delta) = (Desk::new(), pixels(&slabs()));
    for (field, mean_density, stored) in [
        (Field::Log, None, f32::ln_1p as fn(f32) -> f32),
        (Field::Density, None, |delta| 1.0 + delta),
        (Field::Density, Some(8e10), |delta| 8e10 * (1.0 + delta)),
    ] {
        let path = desk.write(
            "maps.npy",
            npy_f32(&[72, 64, 64], &delta.iter().copied().map(stored).collect::<Vec<_>>()),
        );
        let read = pixels(&Maps::read_with(path, &Reading { mean_density, ..reading(Some(field)) }).unwrap());
        assert!(
            read.iter().zip(&delta).all(|(read, delta)| (read - delta).abs() < 1e-6 * (2.0 + delta)),
            "{field:?}"
        );
    }
}

#[test]
fn no_true_slab_is_taken_for_a_logarithm_or_a_density() {
    let desk = Desk::new();
    for map in slabs()
        .collect("", Ok)
        .unwrap()
        .into_iter()
        .chain((0..300).map(|seed| skewed([64, 64], 0.1, -1.5, seed)))
    {
        Maps::read_with(desk.write("map.npy", npy_f32(&[64, 64], map.values())), &reading(None))
            .map(drop)
            .unwrap();
    }
}

#[test]
fn hdf5_keeps_all_that_is_known_about_a_stack() {
    let (desk, mut maps) =
        (Desk::new(), slabs().derive(|_, map| Ok(map.moved([1, 2], [true, false], false))));
    maps.about.seed = Some(psigan::Seed(u64::MAX));
    maps.write(desk.path("copy.h5")).unwrap();
    let copy = Maps::read(desk.path("copy.h5")).unwrap();
    assert_eq!((&copy.about, copy.groups(), copy.geometry()), (&maps.about, maps.groups(), maps.geometry()));
    assert!(
        copy.collect("", Ok) == maps.collect("", Ok)
            && copy.get(5).unwrap().origin() == slabs().get(5).unwrap().origin()
    );
}

#[test]
fn statistics_come_back_from_json_exactly_with_their_empty_bins() {
    let (desk, maps) = (Desk::new(), slabs().select(0..8).unwrap());
    let statistics = Statistics::measure(&maps, &Binning::new(Bins::Paper, &maps).unwrap()).unwrap();
    statistics.write_json(desk.path("s.json")).unwrap();
    let mut read = Statistics::read_json(desk.path("s.json")).unwrap();
    read.name.clone_from(&statistics.name);
    assert!(read == statistics);
    let empty = &statistics.column("bispectrum_1").unwrap().series.empty;
    assert!(
        !empty.is_empty()
            && empty.iter().all(|&bin| desk.json("s.json")["bispectrum_1"]["mean"][bin].is_null())
    );
}

#[test]
fn a_table_reads_the_same_however_it_is_saved() {
    let desk = Desk::new();
    let clean = PowerTable::new([(0.01, 2000.5), (0.1, 300.0), (1.0, 4.0)]).unwrap();
    for text in [
        "# k P\n0.01 2000.5\n0.1 300\n1 4\n",
        "\u{feff}k,P\r\n0.01,2000.5\r\n\r\n0.1,300\r\n1,4,\r\n,,\r\n",
        "Linear spectrum, z = 0\n\nk [h/Mpc]\tP(k)\n0.01\t2000.5\n0.1\t300\n1\t4",
        "\"k\";\"P\"\n0,01;2000,5\n0,1;300\n1;4\n",
        "  1.0D+00   4.0D+00 # last\n  1.0D-01   3.0D+02\n  1.0D-02   2.0005D+03\n",
    ] {
        assert_eq!(PowerTable::read(desk.write("table", text), 2).unwrap(), clean, "{text:?}");
    }
}

#[test]
fn labels_read_the_same_however_they_are_saved() {
    let desk = Desk::new();
    for text in [
        "7\n7\n8\n8\n",
        "Group\r\n7\r\n7\r\n\r\n8\r\n8",
        "7, 7, 8, 8\n",
        "id,run,z\n0,7,0\n1,7,0\n2,8,0\n3,8,0\n",
        "realisation\n7\n7\n8\n8\n",
    ] {
        assert_eq!(read_labels(desk.write("labels.txt", text)).unwrap(), ["7", "7", "8", "8"], "{text:?}");
    }
    assert_eq!(
        read_labels(desk.write(
            "labels.npy",
            npy("<i8", false, &[4], [7_i64, 7, 8, 8].into_iter().flat_map(i64::to_le_bytes))
        ))
        .unwrap(),
        ["7", "7", "8", "8"]
    );
}

#[test]
fn columns_are_found_by_their_headings_and_a_spreadsheets_error_is_no_comment() {
    use psigan::{Cosmology, cosmology::PowerTable};
    let desk = Desk::new();
    let power = |text: &str| PowerTable::read(desk.write("pk.csv", text), 2).unwrap().at(0.5);
    assert_eq!(power("P(k),k [h/Mpc],remark\n900,0.1,ok\n40,1,ok\n"), power("0.1 900\n1 40\n"));
    let cosmologies = |text: &str| Cosmology::read_table(desk.write("runs.csv", text));
    assert_eq!(
        cosmologies("name,n_s,σ8,Omega_m,Omega_b,h\na,0.9,0.8,0.3,0.05,0.7\n"),
        cosmologies("0.3 0.05 0.7 0.9 0.8\n")
    );
    assert!(
        cosmologies("#DIV/0!,0.05,0.7,0.9,0.8\n0.3,0.05,0.7,0.9,0.8\n")
            .unwrap_err()
            .to_string()
            .contains("line 1")
    );
}
