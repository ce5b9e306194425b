"""What each of the linter's findings says: the message, then the fix."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

Code: TypeAlias = Literal[
    "lint.raw_output",
    "lint.true_beside_noisy",
    "lint.raw_returned",
    "lint.bounds_from_data",
    "lint.missing_bounds",
    "lint.keys_from_data",
    "lint.private_count",
    "lint.cut_off_at_true_value",
    "lint.handmade_noise",
    "lint.not_laplace",
    "lint.seeded_noise",
    "lint.loop_without_accounting",
    "lint.epsilon_from_data",
    "lint.most_unique_unit",
    "lint.classical_gaussian",
    "lint.coordinate_clamp",
    "lint.preprocessing_discount",
    "lint.budget_only_warns",
    "lint.ks_test",
    "lint.unread_cell",
]

CATALOGUE: Mapping[Code, tuple[str, str]] = {
    "lint.raw_output": (
        "Raw data, or a value computed from it without noise, is printed, drawn or saved. The noise elsewhere in the "
        "script does not protect it.",
        "Remove this output, or release the value with differential privacy too.",
    ),
    "lint.true_beside_noisy": (
        "A true value is printed, drawn or saved together with its noisy version, which publishes the data. The "
        "error between the two gives it away as well.",
        "Report the noise's expected error, which needs no data.",
    ),
    "lint.raw_returned": (
        "Raw data is returned together with a private result, so whoever gets one gets both.",
        "Return the private result alone.",
    ),
    "lint.bounds_from_data": (
        "A bound or sensitivity is taken from the data that it should protect. It can reveal one person's value.",
        "Declare it from public knowledge, or estimate it with differential privacy and pay for that.",
    ),
    "lint.missing_bounds": (
        "No bounds are given, so diffprivlib takes them from the data, warns and goes on.",
        "Pass `bounds`, `range` or `data_norm`, as this function names them, from public knowledge.",
    ),
    "lint.keys_from_data": (
        "The list of groups is taken from the data, so a group of one person shows that they are in it.",
        "Declare the groups from public knowledge, or select them with differential privacy.",
    ),
    "lint.private_count": (
        "The true number of rows sizes the noise or divides a noisy total. That number changes when a person is added "
        "or removed, so the noise does not cover it.",
        "Use a noisy count, or a size that is public.",
    ),
    "lint.cut_off_at_true_value": (
        "A noisy result is cut off at a true value, and so often equals it exactly.",
        "Cut off at public limits only, such as 0.",
    ),
    "lint.handmade_noise": (
        "The noise is made by hand. Ordinary generators can be predicted, and the low bits of a float plus noise "
        "tell inputs apart.",
        "Use an exact sampler, such as OpenDP's or PyDP's. `fivelock audit` tests a function of your own.",
    ),
    "lint.not_laplace": (
        "A logarithm times a cosine is not Laplace noise. It has too much weight near 0, and gives no ε.",
        "Use a library's Laplace sampler.",
    ),
    "lint.seeded_noise": (
        "A seed is set for the noise. Anyone who learns or guesses the seed can subtract the noise that it fixes.",
        "Remove the seed from any run on real data.",
    ),
    "lint.loop_without_accounting": (
        "Each pass of the loop spends ε again, and nothing adds it up. Repeated answers average out the noise.",
        "Use a budget accountant that refuses, or divide a total ε among the passes.",
    ),
    "lint.epsilon_from_data": (
        "ε is chosen from the raw data, for example by p-values, so the choice itself leaks.",
        "Fix the shares beforehand. If each person is capped to one arm, every arm can have the whole ε.",
    ),
    "lint.most_unique_unit": (
        "The column with the most distinct values is taken as the privacy unit. That finds the row id, and protects "
        "rows instead of people.",
        "Name the column that identifies a person. It usually repeats.",
    ),
    "lint.classical_gaussian": (
        "σ = √(2 ln(1.25/δ)) / ε is proven only for ε below 1, and nothing here keeps ε there. Below 1 it adds more "
        "noise than needed.",
        "Use the analytic Gaussian mechanism, or calibrate through ρ.",
    ),
    "lint.coordinate_clamp": (
        "Each coordinate of the gradient is clamped to ±C. Its norm can still be C√d, which noise sized for C does "
        "not cover.",
        "Scale each example's whole gradient down to a norm of C.",
    ),
    "lint.preprocessing_discount": (
        "ε is discounted for binning or scaling the data. Preprocessing does not lower ε; only secret random sampling "
        "does.",
        "Report the ε that the noise was sized for.",
    ),
    "lint.budget_only_warns": (
        "When the budget is exceeded, this only warns and goes on to release.",
        "Raise an error before any noise is drawn.",
    ),
    "lint.ks_test": (
        "A Kolmogorov-Smirnov test at this level fails a correct sampler by chance, one time in twenty at 0.05, and "
        "far more often on integer noise.",
        "Use many draws and a level such as 1e-8, with a test made for integers, such as fivelock.audit.fit_integers.",
    ),
    "lint.unread_cell": (
        "This cell is not valid Python, so it was not checked.",
        "Correct or remove the cell.",
    ),
}
