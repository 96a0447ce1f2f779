//! The exact solution of the assignment problem, by shortest augmenting paths (Jonker & Volgenant 1987).

use ndarray::ArrayView2;

/// The column for each row that gives the least total cost, in at most n³ steps.
///
/// # Panics
/// Unless the costs are square and finite.
pub fn assign(costs: ArrayView2<f64>) -> Vec<usize> {
    let count = costs.nrows();
    assert!(
        costs.is_square() && costs.iter().all(|cost| cost.is_finite()),
        "the costs must be square and finite"
    );
    let costs = costs.as_standard_layout();
    let costs = costs.as_slice().expect("the layout is standard");
    // Less these prices, each matched row's cheapest column is its own. Starting from each column's
    // least cost takes out what its point's length adds to a squared distance.
    let mut prices: Vec<f64> =
        (0..count).map(|col| costs[col..].iter().step_by(count).copied().fold(f64::MAX, f64::min)).collect();
    let (mut col_of, mut row_of) = (vec![usize::MAX; count], vec![None; count]);
    for start in 0..count {
        // Dijkstra's search from this row to a free column, through matched ones.
        let (mut distances, mut via) = (vec![f64::INFINITY; count], vec![start; count]);
        let (mut open, mut closed): (Vec<usize>, Vec<usize>) = ((0..count).collect(), Vec::new());
        let (mut row, mut offset) = (start, 0.0);
        let mut end = loop {
            let (line, mut nearest, mut least) = (&costs[row * count..][..count], 0, f64::INFINITY);
            for (at, &col) in open.iter().enumerate() {
                let distance = offset + line[col] - prices[col];
                if distance < distances[col] {
                    (distances[col], via[col]) = (distance, row);
                }
                if distances[col] < least || (distances[col] == least && row_of[col].is_none()) {
                    (nearest, least) = (at, distances[col]);
                }
            }
            let col = open.swap_remove(nearest);
            let Some(next) = row_of[col] else { break col };
            closed.push(col);
            (row, offset) = (next, least - costs[next * count + col] + prices[col]);
        };
        closed.iter().for_each(|&col| prices[col] += distances[col] - distances[end]);
        while end != usize::MAX {
            row_of[end] = Some(via[end]);
            end = std::mem::replace(&mut col_of[via[end]], end);
        }
    }
    col_of
}
